use super::*;
use crate::SiteInput;
use diagnostics::Events;

/// Every path is a chart's folder, and the helmfile has this text.
struct FakeMachine(&'static str);

impl Machine for FakeMachine {
    fn exists(&self, path: &Path) -> bool {
        path.starts_with("./")
    }

    fn read(&self, _: &Path) -> Option<String> {
        Some(self.0.into())
    }

    fn variable(&self, name: &str) -> Option<String> {
        name.strip_prefix("MY_REPO_").map(|rest| format!("{rest}/"))
    }

    fn helm_repository(&self, _: &str) -> Option<String> {
        None
    }

    fn default_namespace(&self, _: Option<&str>) -> String {
        "current".into()
    }
}

fn site(written: &'static str, built: &str) -> crate::Site {
    let helmfiles = Helmfile::parse(
        &format!("---\n#  Source: /here/helmfile.yaml\n\n{built}"),
        "/here".as_ref(),
    )
    .unwrap();
    let files = vec![
        convert(&helmfiles, &[], "default", &FakeMachine(written))
            .ok()
            .unwrap()
            .documents,
    ];
    SiteInput {
        files,
        ..SiteInput::default()
    }
    .load(&Events::silent())
    .unwrap()
}

#[test]
fn only_a_written_false_switches_the_wait_off() {
    let built = "helmDefaults: {wait: false, timeout: 20}\nreleases:\n- {name: a, chart: ./a}\n- {name: b, chart: ./a, wait: false}\n\
                 - {name: c, chart: ./a, wait: false, atomic: true, timeout: 30}\n";
    let waits = |written| {
        Vec::from_iter(site(written, built).charts().map(|it| {
            (
                !it.wait.resources.is_empty(),
                it.timeout.as_secs(),
                it.rollback_on_failure,
            )
        }))
    };
    assert_eq!(
        waits(""),
        [(true, 20, false), (false, 20, false), (true, 30, true)]
    );
    assert_eq!(
        waits("helmDefaults:\r\n  # why\r\n  wait: false\r\nreleases: []")[0],
        (false, 20, false)
    );
}

#[test]
fn releases_of_one_name_are_told_apart_and_follow_their_needs() {
    let built = "releases:\n- {name: db, namespace: x, chart: ./a, needs: [z/db]}\n- {name: db, namespace: z, chart: ./a}\n- {name: web, chart: ./a}\n";
    let charts = Vec::from_iter(
        site("", built)
            .charts()
            .map(|it| format!("{} {}/{}", it.name, it.namespace, it.release)),
    );
    assert_eq!(charts, ["z/db z/db", "x/db x/db", "web current/web"]);
}

#[test]
fn a_repositorys_login_may_come_from_variables() {
    let site = site(
        "",
        "repositories: [{name: my-repo, url: 'https://r.test/c/'}]\nreleases: [{name: a, chart: my-repo/app, devel: true}]\n",
    );
    let source = &site.charts().next().unwrap().source;
    assert_eq!(
        source.location,
        "https://USERNAME%2F:PASSWORD%2F@r.test/c/app"
    );
    assert_eq!(source.reference.as_deref(), Some(">0.0.0-0"));
}

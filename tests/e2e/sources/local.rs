//! `local` sources, `.helmignore` and dependencies.

use super::*;

const FILES: &str = "{{ range $path, $_ := .Files }}{{ $path }} {{ end }}";

on_backends!(helmignore_leaves_out_what_helm_leaves_out: helm3, helm4);
fn helmignore_leaves_out_what_helm_leaves_out(s: &Scenario) {
    let rules = [
        (
            "names",
            "# a.txt\r\n\r\n *.bak \r\nci/\r\nb.txt/\r\n{a,b}.txt\r\n[!a].md\r\n",
        ),
        (
            "paths",
            "/a.txt\nfiles/*.txt\ntemplates/extra.yaml\ncharts/db/ci\n.helmignore\n?.md\n",
        ),
        ("negated", "![Cctfmea]*\n"),
    ];
    for (name, rules) in rules {
        for (folder, chart) in [
            (name.to_owned(), "app"),
            (format!("{name}/charts/db"), "db"),
        ] {
            write_named(s, &folder, chart, FILES);
            for file in
                "a.txt b.txt a.md c.md a.bak ci/a files/a.txt files/ci files/more/b.txt".split(' ')
            {
                s.write(format!("{folder}/{file}"), "");
            }
        }
        s.write(format!("{name}/.helmignore"), rules);
        s.write(format!("{name}/charts/db/.helmignore"), "*.txt\n");
        for file in ["extra.yaml", "old.bak", ".hidden.yaml"] {
            let object = config_map(&format!("{name}-{}", file.replace('.', "")));
            s.write(format!("{name}/templates/{file}"), to_yaml(&object.0));
        }
    }
    s.write_charts(&rules.map(|(name, _)| sourced(name, "local", name)));
    s.apply().succeeds();
    for (name, _) in rules {
        let ours = s.helm(["get", "manifest", &s.release(name)]).run();
        let helms = s.helm(["template", &s.release(name), name]).run();
        assert_eq!(
            ours.succeeds().stdout.trim(),
            helms.succeeds().stdout.trim()
        );
    }

    let before = s.helm_starts().len();
    s.write("names/new.bak", "");
    s.apply().succeeds();
    assert_eq!((s.revision("names"), s.helm_starts().len()), (1, before));
}

#[test]
fn dependencies_replace_the_charts_folder_in_a_private_copy() {
    let s = Scenario::helm3();
    write_marked(&s, "site/web", "web");
    write_named(&s, "site/web/charts/bundled", "bundled", "replaced");
    write_named(&s, "site/db", "db", "first");
    let db = sourced("db", "local", "db");
    s.write_charts([&sourced("web", "local", ".")
        .set("source.subpath", "web")
        .depends_on(&db)]);
    // From here, the relative locations are found only beside the manifest.
    shell(&s, "mv site.yaml site; cp -R site/web untouched");
    let apply = || s.armada(["site/site.yaml"]).run();
    apply().succeeds();
    write_named(&s, "site/db", "db", "second");
    apply().succeeds();
    let name = |chart| format!("{}-{chart}", s.release("web"));
    assert_eq!(
        s.kube.get("configmaps", &name("db"))["data"]["mark"],
        "second"
    );
    assert!(!s.kube.exists("configmaps", &name("bundled")));
    shell(&s, "diff -r site/web untouched");
}

#[test]
fn bad_charts_are_all_reported_at_once() {
    let s = Scenario::helm3();
    let with = |name: &str, file: &str, text: &str| Chart::new(name).file(file, text);
    let library = "apiVersion: v2\nname: a\nversion: 1.0.0\ntype: library\n";
    let large = "a".repeat((5 << 20) + 1);
    assert_refused(
        &s,
        &[
            (
                with("library", "Chart.yaml", library),
                "chart.library",
                "cannot be a release",
            ),
            (
                with("needy", "requirements.yaml", "dependencies: [{name: db}]"),
                "chart.missing-dependency",
                "`db`",
            ),
            (
                with("nameless", "Chart.yaml", "version: 1.0.0"),
                "chart.invalid",
                "`name`",
            ),
            (
                with("stars", ".helmignore", "docs/**"),
                "chart.invalid",
                ".helmignore:1",
            ),
            (
                with("large", "dump.sql", &large),
                "chart.too-large",
                "dump.sql",
            ),
            (
                sourced("gone", "local", "gone"),
                "chart.not-found",
                "beside the site's file",
            ),
            (
                sourced("above", "local", "charts"),
                "chart.not-found",
                "has no Chart.yaml",
            ),
            (
                sourced("home", "local", "~/web"),
                "chart.not-found",
                "not expanded",
            ),
            (
                sourced("typo", "locale", "web"),
                "source.unknown-type",
                "did you mean `local`",
            ),
        ],
    );
}

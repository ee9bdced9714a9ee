//! `git` sources.

use super::servers::*;
use super::*;

fn git(name: &str, location: &str) -> Chart {
    sourced(name, "git", location).set("source.subpath", "charts/app")
}

#[test]
fn every_kind_of_reference_gives_its_commit_and_a_moved_one_is_never_stale() {
    let s = Scenario::helm3();
    s.write("repo/.gitattributes", "mark.yaml export-ignore\n");
    let old = commit(&s, "old");
    commit(&s, "tagged");
    in_repository(&s, "git tag -am release v1; git checkout -q --detach");
    commit(&s, "in review");
    in_repository(
        &s,
        "git update-ref refs/changes/12/3412/1 HEAD; git checkout -qb stable/1 main",
    );
    commit(&s, "stable");
    in_repository(&s, "git checkout -q main");
    commit(&s, "main");
    let server = HttpServer::start(smart_git(&s));
    let at =
        |name, reference: &str| git(name, &server.url("/repo")).set("source.reference", reference);
    s.write_charts(&[
        git("default", &server.url("/repo")),
        at("branch", "stable/1"),
        at("tag", "v1"),
        at("commit", &old),
        at("short", &old[..9]),
        at("change", "refs/changes/12/3412/1"),
    ]);
    s.apply().succeeds();
    let fixed = [("commit", "old"), ("short", "old"), ("change", "in review")];
    assert_marks(&s, &fixed);
    assert_marks(
        &s,
        &[("default", "main"), ("branch", "stable"), ("tag", "tagged")],
    );

    in_repository(&s, "git branch master stable/1; git checkout -q stable/1");
    commit(&s, "moved");
    in_repository(&s, "git tag -fam again v1; git checkout -q main");
    s.apply().succeeds();
    // As in Armada, `master` is the default wherever there is one.
    assert_marks(
        &s,
        &[("default", "stable"), ("branch", "moved"), ("tag", "moved")],
    );
    assert_eq!(fixed.map(|(chart, _)| s.revision(chart)), [1; 3]);
}

#[test]
fn the_passwords_of_a_repository_and_a_proxy_are_in_no_argument_of_git() {
    let (s, certificates, proxy) = (
        Scenario::helm3(),
        Certificates::generate(),
        Proxy::with_login(),
    );
    commit(&s, "main");
    let server = HttpServer::start_tls(&certificates, with_password(smart_git(&s)));
    let through = proxy.url.replace("//", "//gate:pr0xy%40word@");
    // A helper of the user's own must neither overrule the URL nor store its password.
    s.write("home/.gitconfig", "[credential]\nhelper = store\n");
    let stored = format!("https://ci:wrong@{}\n", server.address());
    s.write("home/.git-credentials", &stored);
    let apply = |password: &str| {
        let location = server
            .url("/repo")
            .replace("//", &format!("//ci:{password}@"));
        s.write_charts(&[git("app", &location).set("source.proxy_server", through.as_str())]);
        let command = s.command("apply").env("GIT_TRACE", s.path("git.log"));
        command
            .arg("--ca-bundle")
            .arg(&certificates.authority)
            .run()
    };
    apply("mistaken").exits(2).says("Authentication failed");
    apply("s3cret%2Dword").succeeds();
    assert_marks(&s, &[("app", "main")]);
    assert!(proxy.saw("Basic Z2F0ZTpwcjB4eUB3b3Jk"));
    assert_eq!(s.read("home/.git-credentials"), stored);
    let commands = s.read("git.log");
    assert!(commands.contains("remote-https"), "{commands}");
    assert!(
        !commands.contains("s3cret") && !commands.contains("pr0xy"),
        "{commands}"
    );
}

#[test]
fn a_repository_is_reached_by_path_http_https_proxy_and_ssh() {
    let (s, certificates, proxy) = (Scenario::helm3(), Certificates::generate(), Proxy::start());
    commit(&s, "main");
    in_repository(&s, "git update-server-info");
    let dumb = HttpServer::start(files(&s));
    let private = HttpServer::start(with_password(smart_git(&s)));
    let secure = HttpServer::start_tls(&certificates, smart_git(&s));
    // Stands in for ssh and its server: it notes its arguments, and runs the command here.
    s.write(
        "bin/ssh",
        "#!/bin/sh\necho \"$*\" >>\"$HOME/ssh.log\"\nfor last; do :; done\nexec sh -c \"$last\"\n",
    );
    shell(&s, "chmod +x bin/ssh; touch 'deploy key'");
    let path = s.path("repo").display().to_string();
    s.write_charts(&[
        git("path", "repo"),
        git("file", &format!("file://{path}")),
        git("dumb", &dumb.url("/repo/.git")),
        git(
            "login",
            &private.url("/repo").replace("//", "//ci:s3cret-word@"),
        ),
        git("https", &secure.url("/repo")).set("source.proxy_server", proxy.url.as_str()),
        git("ssh", &format!("git@127.0.0.1:{path}")).set("source.auth_method", "ssh"),
    ]);
    let apply = || {
        s.command("apply")
            .args(["--debug", "--ssh-key", "deploy key"])
            .env("GIT_SSH_COMMAND", s.path("bin/ssh"))
    };
    apply()
        .run()
        .exits(2)
        .says("chart `https`")
        .says("--ca-bundle");
    let output = apply()
        .arg("--ca-bundle")
        .arg(&certificates.authority)
        .run();
    output.succeeds().never_says("s3cret-word");
    assert_marks(
        &s,
        &["path", "file", "dumb", "login", "https", "ssh"].map(|chart| (chart, "main")),
    );
    assert!(proxy.saw(&format!("CONNECT {}", secure.address())));
    let ssh = s.read("home/ssh.log");
    assert!(
        ssh.contains("-i deploy key -o IdentitiesOnly=yes") && !ssh.contains("StrictHost"),
        "{ssh}"
    );
    apply().arg("--insecure").run().succeeds();
    assert!(s.read("home/ssh.log").contains("StrictHostKeyChecking=no"));
}

#[test]
fn bad_git_sources_are_all_reported_at_once() {
    let s = Scenario::helm3();
    write_marked(&s, "repo/charts/linked", "linked");
    s.write("outside.txt", "not in the repository");
    shell(&s, "ln -s ../../../outside.txt repo/charts/linked/");
    commit(&s, "main");
    let private = HttpServer::start(with_password(smart_git(&s)));
    let at = |name, reference: &str| git(name, "repo").set("source.reference", reference);
    let within = |name, subpath: &str| git(name, "repo").set("source.subpath", subpath);
    let wrong_login = private.url("/repo").replace("//", "//ci:wrong-word@");
    assert_refused(
        &s,
        &[
            (
                at("typo", "mian"),
                "source.not-found",
                "did you mean `main`",
            ),
            (
                at("unpushed", &"1".repeat(40)),
                "source.not-found",
                "has no commit",
            ),
            (
                at("option", "--upload-pack=touch ran"),
                "source.invalid",
                "cannot be a git reference",
            ),
            (
                git("flag", "--upload-pack=touch ran"),
                "source.invalid",
                "cannot be a git location",
            ),
            (
                git("helper", "ext::touch ran"),
                "source.invalid",
                "cannot be a git location",
            ),
            (
                git("gone", "no-repo"),
                "source.git",
                "does not appear to be a git repository",
            ),
            (
                git("private", &private.url("/repo")),
                "source.git",
                "credential helper",
            ),
            (
                git("wrong", &wrong_login),
                "source.git",
                "Authentication failed",
            ),
            (
                git("pinned", "repo").set("source.sha256", "a".repeat(64)),
                "source.invalid",
                "full commit id",
            ),
            (
                within("subpath", "app"),
                "chart.not-found",
                "did you mean `subpath: charts/app`",
            ),
            (
                within("above", "../repo/charts/app"),
                "chart.escapes",
                "leads outside",
            ),
            (
                within("link", "charts/linked"),
                "chart.escapes",
                "outside.txt",
            ),
        ],
    );
    assert!(!s.path("ran").exists());
}

#[test]
fn a_name_with_no_password_works_as_for_git_and_no_login_is_in_an_argument() {
    let (s, proxy) = (Scenario::helm3(), Proxy::start());
    commit(&s, "main");
    let (inner, private) = (smart_git(&s), with_password(smart_git(&s)));
    let server = HttpServer::start(move |request| match request.headers.get("authorization") {
        // `the-t0ken:`
        Some(given) if given == "Basic dGhlLXQwa2VuOg==" => inner(request),
        _ => private(request),
    });
    s.write("home/.gitconfig", "[credential]\nhelper = store\n");
    let address = server.address();
    let stored = format!("http://other:wrong@{address}\nhttp://ci:s3cret-word@{address}\n");
    let socks = proxy.url.replace("http://", "socks5://gate:pr0xy'word@");
    for name in ["the-t0ken", "ci"] {
        let location = server.url("/repo").replace("//", &format!("//{name}@"));
        s.write("home/.git-credentials", &stored);
        shell(&s, &format!("git ls-remote {location}"));
        s.write_charts(&[git("app", &location).set("source.proxy_server", socks.as_str())]);
        s.command("plan")
            .env("GIT_TRACE", s.path("git.log"))
            .run()
            .succeeds();
        let kept = s.read("home/.git-credentials");
        assert!(!kept.contains("t0ken") && !kept.contains("pr0xy"), "{kept}");
    }
    assert!(proxy.saw("SOCKS 127."));
    let commands = s.read("git.log");
    assert!(commands.contains("remote-http"), "{commands}");
    assert!(
        !commands.contains("t0ken") && !commands.contains("pr0xy"),
        "{commands}"
    );
}

#[test]
fn a_repository_of_either_hash_is_fetched_whatever_the_default_is() {
    let s = Scenario::helm3();
    commit(&s, "sha1");
    shell(
        &s,
        "mv repo old; git init -q -b main --object-format=sha256 repo",
    );
    let id = commit(&s, "sha256");
    for hash in ["sha256", "sha1"] {
        shell(
            &s,
            &format!("GIT_DEFAULT_HASH={hash} git clone -q file://$PWD/old {hash}"),
        );
        s.write_charts(&[
            git("old", "old"),
            git("new", "repo"),
            git("short", "repo").set("source.reference", &id[..9]),
        ]);
        s.command("apply")
            .env("GIT_DEFAULT_HASH", hash)
            .run()
            .succeeds();
        assert_marks(
            &s,
            &[("old", "sha1"), ("new", "sha256"), ("short", "sha256")],
        );
        fs::remove_dir_all(s.path("cache/downloads")).unwrap();
    }
}

#[test]
fn an_lfs_pointer_is_refused_until_lfs_is_set_up() {
    let s = Scenario::helm3();
    let lfs = tool(Tool::GitLfs);
    shell(&s, &format!("mkdir bin; ln -s {} bin/", lfs.display()));
    let path = shell(&s, "echo \"$PATH:$PWD/bin\"");
    write_marked(&s, "repo/charts/app", "{{ .Files.Get `big.txt` }}");
    s.write("repo/charts/app/big.txt", "content");
    let track = "git lfs install --local; git lfs track '*.txt'; git add -A; git commit -qm lfs";
    in_repository(&s, &format!("PATH='{path}'; {track}"));
    let location = format!("file://{}", s.path("repo").display());
    shell(&s, &format!("git clone -q {location} pointers"));
    assert_refused(
        &s,
        &[
            (
                git("app", &location),
                "source.invalid",
                "app/big.txt is a Git LFS pointer",
            ),
            (
                sourced("copy", "local", "pointers/charts/app"),
                "source.invalid",
                "git lfs pull",
            ),
        ],
    );

    shell(
        &s,
        &format!("PATH='{path}'; git lfs install; git clone -q {location} whole"),
    );
    s.write_charts(&[git("app", &location)]);
    s.command("apply").env("PATH", path).run().succeeds();
    assert_marks(&s, &[("app", &s.read("whole/charts/app/big.txt"))]);
}

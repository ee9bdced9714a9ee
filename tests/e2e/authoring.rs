//! The author's loop, away from this repository and with no cluster.

use std::env;
use std::path::Path;
use std::time::Duration;

use crate::support::*;

const FROZEN: &str = "tests/plugins/frozen-1.0.0";

/// Lets a command find an installed copy of the binary, the pinned Rust, and the user's crates.
fn as_an_author(s: &Sandbox, command: Command) -> Command {
    let installed = s.path("bin/armada-run");
    if !installed.exists() {
        // By another process: one of our threads could fork while we had the file open for writing.
        s.write("bin/.keep", "");
        let copy = s.program("cp").arg(env!("CARGO_BIN_EXE_armada-run"));
        copy.arg(&installed).run().succeeds();
    }
    let programs = [
        installed,
        tool(Tool::Rust),
        tool(Tool::Helm3),
        tool(Tool::Kubectl),
    ];
    let inherited = env::var_os("PATH").unwrap();
    let folders = programs.iter().map(|program| program.with_file_name(""));
    let path = env::join_paths(folders.chain(env::split_paths(&inherited))).unwrap();
    let home = env::var_os("CARGO_HOME")
        .map_or_else(|| env::home_dir().unwrap().join(".cargo"), Into::into);
    let network = env::vars().filter(|(name, _)| {
        name.to_lowercase().ends_with("_proxy")
            || name.starts_with("SSL_")
            || name.starts_with("CARGO_HTTP_")
    });
    network
        .fold(command, |command, (name, value)| command.env(&name, value))
        .env("PATH", path)
        .env("CARGO_HOME", home)
        // Where scripts/build-plugins has left wit-bindgen, which takes minutes to build.
        .env(
            "CARGO_TARGET_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("plugins"),
        )
        .patience(Duration::from_secs(900))
}

fn build(s: &Sandbox, folder: &str) -> Output {
    as_an_author(s, s.armada(["plugin", "build", folder])).run()
}

#[test]
fn the_guide_leads_from_an_empty_folder_to_a_waiter_in_an_apply() {
    let s = Scenario::helm3();
    let guide = std::fs::read_to_string(repository("docs/writing-plugins.md")).unwrap();
    let tutorial = guide
        .split("\n## ")
        .nth(1)
        .unwrap()
        .replace("demo", &s.namespace);
    s.write("empty/.keep", "");
    let shell = |script: &str| {
        as_an_author(&s, s.program("sh").args(["-ec", script])).current_dir(s.path("empty"))
    };

    let pieces: Vec<_> = tutorial.split("```").collect();
    let (mut applying, mut printed) = (None, String::new());
    for [prose, block] in pieces.as_chunks().0 {
        match block.split_once('\n').unwrap() {
            ("sh", script) if script.starts_with("armada-run apply") => {
                let mut running = shell(&format!("exec {script}")).spawn();
                running.wait_for_output("the operator has not seen it yet");
                applying = Some(running);
            }
            ("sh", script) => printed += &shell(script).run().succeeds().stdout,
            // The sentence before a file ends with its name.
            (_, text) => {
                drop(s.write(format!("empty/{}", prose.rsplit('`').nth(1).unwrap()), text))
            }
        }
    }
    assert!(printed.contains("3 passed, 0 failed"), "{printed}");
    applying.unwrap().finish().succeeds();
}

#[test]
fn an_unbuilt_plugin_in_another_language_is_not_sent_to_cargo() {
    let s = Sandbox::new();
    s.write("plugins/py/plugin.toml", "name = 'py'\nversion = '1.0.0'\n");
    for arguments in [["test", "plugins/py"], ["list", "plugins"]] {
        s.armada(["plugin"])
            .args(arguments)
            .run()
            .exits(2)
            .says("build it with its language's own tools")
            .never_says("plugin build");
    }
}

#[test]
fn a_new_plugin_of_each_kind_builds_and_passes_its_own_cases() {
    let s = Sandbox::new();
    for (name, kinds) in [
        ("action", &["action"][..]),
        ("waiter", &["waiter"]),
        ("source", &["source"]),
        ("others", &["gate", "observer", "value-source"]),
    ] {
        let (folder, kind) = (format!("plugins/my-{name}"), kinds.join(", "));
        s.armada(["plugin", "new", &folder])
            .args(kinds.iter().flat_map(|kind| ["--kind", kind]))
            .run()
            .succeeds()
            .says("src/lib.rs");
        s.armada(["plugin", "test", &folder])
            .run()
            .exits(2)
            .says(&format!("build it with `armada-run plugin build {folder}`"));
        build(&s, &folder)
            .succeeds()
            .says(&format!("plugin.wasm ({kind})"));
        let wasm = std::fs::read(s.path(&folder).join("plugin.wasm")).unwrap();
        let text = String::from_utf8_lossy(&wasm);
        // Panic messages name the dependencies' files, but not where this machine keeps them.
        assert!(text.contains("crates/serde_json-") && !text.contains("registry/src"));
        // One that uses nothing new still loads where only 1.0.0 is spoken.
        assert_eq!(text.contains("@1.1.0"), name == "others");
        s.armada(["plugin", "test", &folder])
            .run()
            .succeeds()
            .says(" passed, 0 failed");
    }
    let listed = s
        .armada(["plugin", "list", "plugins", "--output", "json"])
        .run()
        .succeeds()
        .json();
    let plugins = listed["result"]["plugins"].as_array().unwrap();
    let names: Vec<_> = plugins.iter().map(|plugin| &plugin["name"]).collect();
    assert_eq!(
        names,
        [
            "cel",
            "helm-repo",
            "http",
            "my-action",
            "my-others",
            "my-source",
            "my-waiter",
            "notify",
            "operators",
            "update-actions",
            "vault"
        ]
    );

    let source = s.write("plugins/my-action/src/lib.rs", "fn broken(");
    let later = std::time::SystemTime::now() + Duration::from_secs(5);
    std::fs::File::open(source)
        .unwrap()
        .set_modified(later)
        .unwrap();
    s.armada(["plugin", "test", "plugins/my-action"])
        .run()
        .succeeds()
        .says("the source has changed");
    build(&s, "plugins/my-action")
        .exits(2)
        .says("unclosed delimiter")
        .says("the crate does not build");
}

#[test]
fn the_copy_of_the_sdk_is_replaced_and_the_authors_files_stay() {
    let s = Sandbox::new();
    s.armada(["plugin", "new", "mine", "--kind", "gate"])
        .run()
        .succeeds();
    let sdk = "mine/.armada-run/plugins/sdk/src/lib.rs";
    let current = s.read(sdk);
    s.write(sdk, "old");
    let dropped = s.write("mine/.armada-run/wit/dropped.wit", "old");
    s.write("mine/src/lib.rs", "mine");
    s.armada(["plugin", "update-sdk", "mine"]).run().succeeds();
    assert_eq!(
        (s.read(sdk), s.read("mine/src/lib.rs")),
        (current, "mine".into())
    );
    assert!(!dropped.exists());
    s.armada(["plugin", "update-sdk", "mine/src"])
        .run()
        .exits(2)
        .says("no copy of the SDK");
}

#[test]
fn a_new_plugin_never_overwrites_a_folder() {
    let s = Sandbox::new();
    s.write("mine/plugin.toml", "precious");
    s.armada(["plugin", "new", "mine", "--kind", "waiter"])
        .run()
        .exits(2)
        .says("is not empty");
    assert_eq!(s.read("mine/plugin.toml"), "precious");
    s.armada(["plugin", "new", "My_Plugin", "--kind", "waiter"])
        .run()
        .exits(2)
        .says("lower-case");
}

/// If this fails, the host has broken the interface. Never rebuild the plugin to make it pass.
#[test]
fn a_plugin_compiled_for_the_first_interface_still_runs() {
    let s = Sandbox::new();
    s.copy_from_repository(FROZEN);
    s.armada(["plugin", "list", "tests/plugins"])
        .run()
        .succeeds()
        .says("532cdbd982c52dc46847b7c754d2947b31d3f159daf1ba77dbc2590bc4cecc42");
    s.armada(["plugin", "test", FROZEN])
        .run()
        .succeeds()
        .says(" passed, 0 failed");
}

#[test]
fn a_failing_case_says_where_it_is_and_what_differed() {
    let s = Sandbox::new();
    s.copy_from_repository(FROZEN);
    let cases = [
        (
            "waiter: {object: {}}\nexpect: {verdict: ready}",
            "expected verdict `ready`, but got `waiting` (the probe saw",
        ),
        ("action: {}\nwith: {do: panic}", "the probe gives up"),
        (
            "action: {}\nexpect: {error: boom}",
            "expected an error with `boom`, but there was none",
        ),
        (
            "action: {}\nexpect: {log: [hello]}",
            "expected `hello` in the log",
        ),
        (
            "action: {}\ncalls: [{call: kube.list}]",
            "it never called kube.list",
        ),
        (
            "action: {}\nwith: {do: try kube get pods - a}",
            "expected no more calls, but it called kube.get",
        ),
        (
            "action: {}\nwith: {do: kube get pods - a}\ncalls: [{call: kube.get, args: {name: b}}]",
            r#"expected kube.get {"name":"b"}"#,
        ),
        (
            "action: {}\nwith: {do: env A}\nallow: {}",
            "may not read the variable A",
        ),
    ];
    let documents = cases.map(|(case, _)| format!("name: wrong\n{case}\n"));
    s.write(
        format!("{FROZEN}/tests/wrong.yaml"),
        documents.join("---\n"),
    );

    let output = s
        .armada(["plugin", "test", FROZEN, "--filter", "wrong"])
        .run();
    output
        .exits(1)
        .says("0 passed, 8 failed")
        .says("tests/wrong.yaml:5:");
    for (_, message) in cases {
        output.says(message);
    }
}

#[test]
fn a_case_or_a_type_that_could_never_work_is_refused_without_a_cluster() {
    let s = Sandbox::new();
    s.copy_from_repository(FROZEN);
    let test = |case: &str| {
        s.write(
            format!("{FROZEN}/tests/new.yaml"),
            format!("name: novel\n{case}"),
        );
        s.armada(["plugin", "test", FROZEN, "--filter", "novel"])
            .run()
    };
    test("action: {}\nwith: {do: panic}\nexpect: {error: gives up, verdict: ready}")
        .exits(2)
        .says("has no answer");
    test("action: {}\nwith: {do: kube get jobs - a}\ncalls: [{call: kube.get}]")
        .exits(1)
        .says("may not get `jobs`: that is not a type's full name");
    s.edit(
        &format!("{FROZEN}/plugin.toml"),
        "widgets.example.org",
        "widgets",
    );
    test("action: {}").exits(2).says("`widgets` has no group");
}

#[test]
fn a_description_cannot_steer_the_terminal_or_pose_as_a_field() {
    let s = Sandbox::new();
    s.copy_from_repository(FROZEN);
    s.edit(
        &format!("{FROZEN}/plugin.toml"),
        "Uses every",
        r"\u001b[2J\n  signer   someone\n",
    );
    let output = s.armada(["plugin", "list", "tests/plugins"]).run();
    output
        .succeeds()
        .says("signer someone")
        .never_says("\n  signer")
        .never_says("\x1b");
}

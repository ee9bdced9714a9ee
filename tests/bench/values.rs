//! What values files, SOPS and large values cost.

use crate::measure::{REPEATS, apply, measure, median, name_of, row, settle, show, table};
use crate::sites::{assert_ready, name, small_chart, write_in_groups};
use crate::support::*;

pub fn run(size: usize, helm: Backend) {
    let s = Scenario::private(helm);
    let real_helm = |command: &str| s.command(command).arg("--helm").arg(s.helm_program());
    let write =
        |chart: &dyn Fn(usize) -> Chart| write_in_groups(&s, &Vec::from_iter((0..size).map(chart)));
    let (first, second) = (
        |number| json!({"number": number, "limits": {"cpu": "1"}}),
        json!({"limits": {"memory": "1Gi"}}),
    );
    write(&|number| {
        small_chart(number)
            .set("values", first(number))
            .value("limits.memory", "1Gi")
            .value("password", "correct-horse")
    });
    apply(&s);
    assert_ready(&s, size);
    settle();
    table(
        &format!("{size} small releases, on {}", name_of(helm)),
        &["Run", "Time", "Own peak memory"],
    );
    let inline = median(2 * REPEATS + 1, || apply(&s));
    row(&[
        "Unchanged, with inline values".into(),
        show(inline.time),
        inline.memory(),
    ]);

    s.write_encrypted("values/secret.yaml", "password: correct-horse\n");
    write(&|number| {
        let files = ["first", "second"].map(|file| format!("values/{}/{file}.yaml", name(number)));
        s.write(&files[0], to_yaml(&first(number)));
        s.write(&files[1], to_yaml(&second));
        small_chart(number).set(
            "values_from",
            json!([files[0], files[1], "values/secret.yaml"]),
        )
    });
    let files = median(2 * REPEATS + 1, || {
        measure(&s, real_helm("apply").with_sops())
    });
    assert_eq!(s.revision(&name(0)), 1);
    row(&[
        "Unchanged, with two files each and one SOPS file".into(),
        show(files.time),
        files.memory(),
    ]);

    // About 50 bytes a line.
    let lines = 10_000_000 / 50 / size;
    write(&|number| {
        let options = (0..lines).map(|line| {
            (
                format!("option_{line:05}"),
                json!(format!("option {line:05} of release {number:05}")),
            )
        });
        small_chart(number).value("conf", Value::Object(options.collect()))
    });
    let plan = measure(&s, real_helm("plan"));
    row(&[
        format!(
            "`plan`, with {:.1} MB of changed values",
            s.read("site.yaml").len() as f64 / 1e6
        ),
        show(plan.time),
        plan.memory(),
    ]);
}

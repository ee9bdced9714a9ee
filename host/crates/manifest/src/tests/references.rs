//! Names, duplicates, dependencies and `needs`.

use insta::assert_snapshot;
use proptest::prelude::*;

use super::*;

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    let text = [
        manifest("keystoen, api"),
        chart("v2", "keystone", ""),
        chart(
            "v2",
            "api",
            "dependencies: [toolkit], needs: [keystone, apo]",
        ),
    ];
    assert_snapshot!(read(text.concat()).errors(), @"
    site.yaml:4:74: chart group `g` lists `keystoen`, but no chart has that name [manifest.unknown-name]
      hint: did you mean `keystone` (site.yaml:6:1)?
    site.yaml:8:137: chart `api` depends on `toolkit`, but no chart has that name [manifest.unknown-name]
      hint: use the `metadata.name` of a chart, or pass the file that defines this one
    site.yaml:8:155: chart `api` needs `keystone`, which no group of this Manifest lists [manifest.unknown-name]
      hint: add it to a group, or remove it from `needs`
    site.yaml:8:165: chart `api` needs `apo`, but no chart has that name [manifest.unknown-name]
      hint: did you mean `api` (site.yaml:8:1)?
    ");
}

#[test]
fn one_release_cannot_be_deployed_twice() {
    let twin = chart("v2", "twin", "").replace("release: twin", "release: web");
    let text = [
        manifest("web, twin, web"),
        chart("v2", "web", ""),
        twin.clone(),
    ];
    assert_snapshot!(read(text.concat()).errors(), @"
    site.yaml:4:85: chart `web` is already listed at site.yaml:4:74 [manifest.duplicate]
      hint: remove one of the two
    site.yaml:8:67: charts `web` and `twin` are both release `p-web` in namespace `ns` [manifest.duplicate]
      hint: give one of them another `release`
    ");
    let elsewhere = [
        manifest("web, twin"),
        chart("v2", "web", ""),
        twin.replace("ns,", "other,"),
    ];
    assert_eq!(read(elsewhere.concat()).site().charts().count(), 2);
}

#[test]
fn the_first_chart_of_a_name_wins_with_a_warning() {
    let outcome = read(site("v1", "values: {a: 1}") + &chart("v2", "web", "values: {a: 2}"));
    assert_eq!(outcome.chart().values["a"], 1);
    assert!(
        outcome
            .warnings()
            .contains("chart `web` is already defined at site.yaml:2")
    );
}

#[test]
fn several_manifests_need_a_target() {
    let text = site("v2", "")
        + &document(
            "armada/Manifest/v2",
            "staging",
            "release_prefix: s, chart_groups: [g]",
        );
    let with_target = |target| read_with(&text, &Overrides::default(), Some(target));
    assert!(
        read(&text)
            .errors()
            .contains("`--target-manifest` with one of `m`, `staging`")
    );
    assert_eq!(with_target("staging").chart().release, "s-web");
    assert!(
        with_target("stagin")
            .errors()
            .contains("did you mean `staging`?")
    );
    let all = site_input(&text).validate(&Events::silent());
    assert_eq!(all.unwrap().len(), 2);
}

#[test]
fn an_unused_document_is_checked_but_its_references_are_not() {
    assert!(
        read(site("v2", "") + &chart("v2", "spare", "dependencies: [gone]"))
            .site
            .is_ok()
    );
    assert!(
        read(site("v2", "") + &chart("v2", "spare", "wiat: {}"))
            .errors()
            .contains("did you mean `wait`?")
    );
}

#[test]
fn a_shared_dependency_is_built_once() {
    let text = [
        site("v2", "dependencies: [a, lib]"),
        chart("v2", "a", "dependencies: [lib]"),
        chart("v2", "lib", "dependencies: []"),
    ];
    let outcome = read(text.concat());
    let direct = outcome.chart().dependencies.as_ref().unwrap();
    assert!(Arc::ptr_eq(
        &direct[0].dependencies.as_ref().unwrap()[0],
        &direct[1]
    ));
    assert_eq!(direct[1].dependencies.as_ref().map(Vec::len), Some(0));
}

#[test]
fn a_circle_of_dependencies_is_shown() {
    let text = [
        site("v2", "dependencies: [a]"),
        chart("v2", "a", "dependencies: [b]"),
        chart("v2", "b", "dependencies: [a]"),
    ];
    assert!(
        read(text.concat())
            .errors()
            .contains("in a cycle: a -> b -> a")
    );
}

#[test]
fn dependencies_that_multiply_or_never_end_are_refused() {
    for (levels, sides) in [(20, &["a", "b"][..]), (200, &["a"])] {
        let mut text = site("v2", "dependencies: [a0]");
        for level in 0..levels {
            let below: Vec<_> = sides
                .iter()
                .filter(|_| level + 1 < levels)
                .map(|side| format!("{side}{}", level + 1))
                .collect();
            for side in sides {
                text += &chart(
                    "v2",
                    &format!("{side}{level}"),
                    &format!("dependencies: {below:?}"),
                );
            }
        }
        assert!(read(text).errors().contains("[manifest.limit]"));
    }
}

#[test]
fn a_circle_through_the_order_of_a_group_is_shown() {
    let text = [
        manifest("api, db"),
        chart("v2", "api", "needs: [db]"),
        chart("v2", "db", ""),
    ]
    .concat();
    assert_eq!(
        read(&text).site().order(false),
        [Follows::Named(vec![1]), Follows::First(0)]
    );
    assert_snapshot!(read(text.replace("chart_group:", "sequenced: true, chart_group:")).errors(), @"
    site.yaml:6:1: charts wait for each other in a cycle: api -> db -> api [manifest.cycle]
      `api` needs `db`
      `db` follows `api` by the order of the groups
      hint: remove one of these from `needs`, or list the needed chart earlier
    ");
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let names: Vec<_> = (0..150).map(|number| format!("c{number}")).collect();
    let errors = read(manifest(&names.join(","))).site.unwrap_err();
    assert_eq!(errors.len(), 100);
    assert_eq!(errors[99].details, ["50 further errors are not shown"]);
}

#[test]
fn a_password_in_the_source_of_a_dependency_is_masked() {
    let source = "{type: helm-repo, location: x, with: {password: hunter2-hunter2}}";
    let data = format!("release: lib, namespace: ns, source: {source}");
    let text = site("v2", "dependencies: [db]")
        + &chart("v2", "db", "dependencies: [lib]")
        + &document("armada/Chart/v2", "lib", &data);
    let events = Events::silent();
    site_input(text).load(&events).unwrap();
    assert_eq!(events.redactor().text("saw hunter2-hunter2"), "saw ***");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn needs_are_accepted_exactly_when_every_chart_can_start(
        needs in prop::collection::vec(prop::option::of(prop::collection::vec(0..5usize, 0..2)), 5),
    ) {
        let mut text = manifest("c0, c1, c2, c3, c4").replace("chart_group:", "sequenced: true, chart_group:");
        for (number, needs) in needs.iter().enumerate() {
            let names = needs.as_ref().map(|needs| needs.iter().map(|n| format!("c{n}")).collect::<Vec<_>>());
            text += &chart("v2", &format!("c{number}"), &names.map(|names| format!("needs: {names:?}")).unwrap_or_default());
        }
        let mut done = [false; 5];
        for number in (0..5).cycle().take(25) {
            done[number] = needs[number].clone().unwrap_or((0..number).collect()).iter().all(|n| done[*n]);
        }
        prop_assert_eq!(read(text).site.is_ok(), done == [true; 5]);
    }
}

#[test]
fn a_password_in_the_settings_of_any_plugin_is_masked() {
    let call = |number| format!("[{{plugin: p, with: {{password: hunter2-hunter{number}}}}}]");
    let (gates, notify) = (call(1), call(2));
    let manifest = format!("release_prefix: a, charts: all, gates: {gates}, notify: {notify}");
    let text = document("armada/Manifest/v2", "site", &manifest)
        + &chart(
            "v2",
            "db",
            &format!("gates: {}, values_from: {}", call(3), call(4)),
        );
    let events = Events::silent();
    site_input(text).load(&events).unwrap();
    for number in 1..=4 {
        let text = format!("saw hunter2-hunter{number}");
        assert_eq!(events.redactor().text(&text), "saw ***");
    }
}

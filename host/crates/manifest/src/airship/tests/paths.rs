//! Properties of paths, and of reading and writing at them.

use proptest::prelude::*;

use super::super::limits::RenderLimits;
use super::super::path::{DataPath, PathStep};
use super::*;
use crate::yaml::NodeStyle;
use diagnostics::Location;

fn parse(typed: &str) -> diagnostics::Result<DataPath> {
    DataPath::parse(typed, &Location::default())
}

/// A step without wildcards, in one of its spellings.
fn definite_step() -> impl Strategy<Value = (PathStep, String)> {
    let quoted = (
        ".{0,4}",
        prop::sample::select(&["'", "\""][..]),
        any::<bool>(),
    )
        .prop_map(|(key, quote, in_brackets)| {
            let escaped = key
                .replace('\\', "\\\\")
                .replace(quote, &format!("\\{quote}"));
            let typed = format!("{quote}{escaped}{quote}");
            (
                PathStep::Key(key),
                if in_brackets {
                    format!("[{typed}]")
                } else {
                    format!(".{typed}")
                },
            )
        });
    prop_oneof![
        "[a-c0@_][a-c0_-]{0,2}".prop_map(|key| (PathStep::Key(key.clone()), format!(".{key}"))),
        (0..4isize, "\\.?")
            .prop_map(|(index, dot)| (PathStep::Index(index), format!("{dot}[{index}]"))),
        quoted,
    ]
}

fn step() -> impl Strategy<Value = (Vec<PathStep>, String)> {
    prop_oneof![
        5 => definite_step().prop_map(|(step, typed)| (vec![step], typed)),
        1 => Just((vec![PathStep::EveryKey], ".*".into())),
        1 => Just((vec![PathStep::EveryItem], "[*]".into())),
        1 => Just((vec![PathStep::Index(-1)], "[-1]".into())),
        1 => Just((vec![PathStep::Descend, PathStep::Key("a".into())], "..a".into())),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_path_reads_as_the_steps_that_it_was_made_of(root in "\\$?", parts in prop::collection::vec(step(), 1..6)) {
        let (steps, typed): (Vec<_>, String) = parts.into_iter().unzip();
        prop_assert_eq!(parse(&(root + &typed)).unwrap().steps, steps.concat());
    }

    #[test]
    fn any_text_is_refused_or_can_be_used(typed in "[.$*'\"\\\\\\[\\] a0é-]{0,8}") {
        let data = trees("{a: [{a: 1, '0': [2]}, null], é: {a: {}}}").remove(0);
        let before = data.to_json(Dialect::Armada);
        if let Ok(path) = parse(&typed) {
            let limits = &mut RenderLimits::default();
            let found = edit::find(&data, &path.steps, limits).unwrap();
            let erased = edit::rewrite(&data, &path, limits, &mut |_, _| Ok(None));
            prop_assert!(found.is_none() || erased.unwrap().to_json(Dialect::Armada) != before);
            prop_assert_eq!(data.to_json(Dialect::Armada), before);
        }
    }

    #[test]
    fn what_is_written_is_found_and_the_original_is_unchanged(paths in prop::collection::vec(prop::collection::vec(definite_step(), 0..4), 1..5)) {
        let (mut data, limits) = (trees("{}").remove(0), &mut RenderLimits::default());
        for (number, parts) in paths.into_iter().enumerate() {
            let path = parse(&format!(".top{}", String::from_iter(parts.into_iter().map(|part| part.1)))).unwrap();
            let value = Node::scalar(&number.to_string(), NodeStyle::Text, &path.at);
            let before = data.to_json(Dialect::Armada);
            let written = edit::rewrite(&data, &path, limits, &mut |_, _| Ok(Some(value.clone())));
            prop_assert_eq!(data.to_json(Dialect::Armada), before);
            prop_assert!(number > 0 || written.is_ok());
            if let Ok(written) = written {
                let found = edit::find(&written, &path.steps, limits).unwrap().unwrap();
                prop_assert_eq!(found.text(), value.text());
                data = written;
            }
        }
    }
}

#[test]
fn what_has_no_single_meaning_is_refused() {
    for typed in [
        "",
        "..",
        ".a.",
        ".a b",
        ".a,b",
        ".l[0:2]",
        ".l[0,1]",
        ".l[?(@.a)]",
        ".l[0]k",
        ".'a",
        "$a",
        ".l[10001]",
    ] {
        assert!(parse(typed).is_err(), "{typed}");
    }
    assert_eq!(parse("ranges[0].start").unwrap().steps.len(), 3);
}

//! Helm 2's version ranges (Masterminds/semver 1), by hand: to the `semver` crate, `1.2` and `^0.1`
//! mean something else, and `||` and `1 - 2` are errors.

use std::cmp::Ordering;

use semver::{Prerelease, Version};

/// Whether `version` is in `range`. Nothing is in a malformed range, or in an empty one.
pub(super) fn contains(range: &str, version: &str) -> bool {
    let Some((version, Given::All)) = parse(version, false) else {
        return false;
    };
    let all_of = |group: &str| -> Option<bool> {
        let holds = |term: &str| match term.split_once(" - ") {
            Some((low, high)) => {
                Some(holds(&format!(">={low}"), &version)? & holds(&format!("<={high}"), &version)?)
            }
            None => holds(term, &version),
        };
        group
            .split(',')
            .try_fold(true, |all, term| Some(all & holds(term)?))
    };
    range
        .split("||")
        .try_fold(false, |any, group| Some(any | all_of(group)?))
        == Some(true)
}

/// How much of a version comes before its first wildcard.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Given {
    Nothing,
    Major,
    Minor,
    All,
}

/// In a range, `1` stands for `1.x`, but `1.2` for `1.2.0`.
fn parse(text: &str, in_range: bool) -> Option<(Version, Given)> {
    let text = text.trim().trim_start_matches('v').split('+').next()?;
    let (numbers, pre) = text.split_once('-').unwrap_or((text, ""));
    let (mut parts, mut given, mut found) = (numbers.split('.'), Given::All, [0; 3]);
    for (number, before) in found
        .iter_mut()
        .zip([Given::Nothing, Given::Major, Given::Minor])
    {
        match parts.next() {
            _ if given != Given::All => {}
            Some("x" | "X" | "*") => given = before,
            None if in_range && before == Given::Major => given = before,
            None => {}
            Some(digits) => *number = digits.parse().ok()?,
        }
    }
    let [major, minor, patch] = found;
    let version = Version {
        pre: Prerelease::new(pre).ok()?,
        ..Version::new(major, minor, patch)
    };
    parts.next().is_none().then_some((version, given))
}

fn holds(term: &str, version: &Version) -> Option<bool> {
    let rest = term.trim_start_matches(|c: char| " =!<>~^".contains(c));
    let operator = term.strip_suffix(rest)?.trim();
    let (bound, given) = parse(rest, true)?;
    let order = version.cmp(&bound);
    let same_major = version.major == bound.major;
    let same_minor = same_major && (given == Given::Major || version.minor == bound.minor);
    let near = order.is_ge() && (given == Given::Nothing || same_minor);
    let equal = if given == Given::All {
        order.is_eq()
    } else {
        near
    };
    let up_to_wildcard = given != Given::All && (order.is_lt() || same_minor);
    let within = match operator {
        "" | "=" => equal,
        "!=" => return Some(!equal),
        ">" => order == Ordering::Greater,
        ">=" | "=>" => order.is_ge(),
        "<" => order.is_lt() || up_to_wildcard,
        "<=" | "=<" => order.is_le() || up_to_wildcard,
        "~" | "~>" => near,
        "^" => order.is_ge() && same_major,
        _ => return None,
    };
    Some(within && (version.pre.is_empty() || !bound.pre.is_empty()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn ranges_mean_what_they_do_to_helm_2() {
        for (range, inside, outside) in [
            ("0.1.0", "v0.1.0+build", "0.1.1"),
            ("1.2", "1.2.0", "1.2.1"),
            ("1", "1.9.0", "2.0.0"),
            ("1.2.x", "1.2.7", "1.3.0"),
            ("*", "7.0", "1.0.0-rc.1"),
            (">= 0.1.0", "2", "0.0.9"),
            (">=1.0.0-0", "1.0.0-rc.1", "0.9.0"),
            ("^0.1.0", "0.9.0", "1.0.0"),
            ("~1.2.3", "1.2.9", "1.3.0"),
            (">1.0.0, <2.0.0, !=1.5.0", "1.4.0", "1.5.0"),
            ("1.0.0 - 1.4.0 || 3.x", "3.1.0", "1.4.1"),
        ] {
            assert!(contains(range, inside), "{inside} is in {range}");
            assert!(!contains(range, outside), "{outside} is not in {range}");
        }
        for malformed in ["", ">=1.0.0 <2.0.0", "latest", "1.0.0 || what"] {
            assert!(!contains(malformed, "1.0.0"), "{malformed}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_version_is_on_one_side_of_another(a in "[0-2]\\.[0-2]\\.[0-2]", b in "[0-2]\\.[0-2]\\.[0-2]") {
            let sides = ["<", "=", ">"].map(|operator| contains(&format!("{operator}{a}"), &b));
            prop_assert_eq!(sides, [b < a, b == a, b > a]);
        }
    }
}

//! The archive reader, on whole, damaged and oversized input.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::Index;

use super::Member::{File, HardLink, Symlink};
use super::*;

/// Plain, gzip, bzip2 or xz.
fn compress(format: usize, bytes: &[u8]) -> Vec<u8> {
    match format {
        0 => bytes.to_vec(),
        1 => gzip(bytes),
        2 => {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            encoder.write_all(bytes).unwrap();
            encoder.finish().unwrap()
        }
        _ => {
            let options = lzma_rust2::XzOptions::with_preset(0);
            let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
            encoder.write_all(bytes).unwrap();
            encoder.finish().unwrap()
        }
    }
}

fn sample() -> Vec<u8> {
    tar(&[
        File("web/Chart.yaml", WEB),
        File("web/templates/a.yaml", b"kind: A"),
        File("web/templates/b.yaml", b"kind: B"),
    ])
}

#[test]
fn links_that_stay_inside_are_followed() {
    let chart = from_archive(&tar(&[
        File("./Chart.yaml", WEB),
        File("common/a.txt", b"a"),
        Symlink("files", "common/../common"),
        HardLink("b.txt", "common/a.txt"),
    ]))
    .unwrap();
    let expected = ["Chart.yaml", "b.txt", "common/a.txt", "files/a.txt"];
    assert_eq!(names(&chart), expected);
    assert_eq!(chart.files()["b.txt"], "a");
}

#[test]
fn a_path_or_link_that_leaves_is_refused_even_if_unused() {
    for members in [
        &[File("../a", b"")][..],
        &[File("web/../../a", b"")],
        &[File("/a", b"")],
        &[Symlink("other/a", "/a")],
        &[Symlink("other/a", "../../a")],
        &[HardLink("other/a", "../a")],
        &[Symlink("here", "."), Symlink("other/a", "../here/../a")],
        &[Symlink("other", "web"), File("other/a", b"")],
    ] {
        let bytes = tar(&[&[File("web/Chart.yaml", WEB)], members].concat());
        let error = from_archive(&bytes).unwrap_err();
        assert_eq!(error.code, code::chart::ESCAPES, "{members:?}: {error}");
    }
}

#[test]
fn links_in_a_circle_are_an_error_and_not_a_hang() {
    for members in [
        &[Symlink("a", "b"), Symlink("b", "a")][..],
        &[Symlink("files/self", "..")],
    ] {
        let bytes = tar(&[&[File("Chart.yaml", WEB)], members].concat());
        assert_eq!(
            from_archive(&bytes).unwrap_err().code,
            code::chart::UNREADABLE
        );
    }
}

#[test]
fn links_that_multiply_a_folder_run_into_the_limit() {
    let links: Vec<_> = (0..30)
        .flat_map(|n| ["a", "b"].map(|name| (format!("d{n}/{name}"), format!("../d{}", n + 1))))
        .collect();
    let body = vec![0; 1 << 20];
    let mut members = vec![File("Chart.yaml", WEB), File("d30/leaf", &body)];
    members.extend(links.iter().map(|(name, target)| Symlink(name, target)));
    assert_eq!(
        from_archive(&tar(&members)).unwrap_err().code,
        code::chart::TOO_LARGE
    );
}

#[test]
fn many_long_chains_of_links_are_refused_before_they_are_all_followed() {
    let target = "a/../".repeat(18) + "0";
    let names: Vec<_> = (0..400).map(|n| n.to_string()).collect();
    let members: Vec<_> = names.iter().map(|name| Symlink(name, &target)).collect();
    let error = from_archive(&tar(&members)).unwrap_err();
    assert!(error.message.contains("steps to follow"), "{error}");
}

#[test]
fn a_huge_member_is_refused_by_its_header_alone() {
    let header = header("web/zeros", EntryType::Regular, Limits::SOURCE.bytes);
    assert_eq!(
        from_archive(header.as_bytes()).unwrap_err().code,
        code::chart::TOO_LARGE
    );
}

#[test]
fn an_endless_name_is_not_read_into_memory() {
    let header = header("././@LongLink", EntryType::GNULongName, 1 << 40);
    let endless = std::io::Read::chain(&header.as_bytes()[..], std::io::repeat(b'a'));
    let error = Archive::unpack(endless, Limits::SOURCE).err().unwrap();
    assert!(error.message.contains("over 1 MiB"), "{error}");
}

#[test]
fn the_limits_on_size_and_count_hold_from_both_sides() {
    let fits = |bytes, entries| Archive::unpack(&sample()[..], Limits { bytes, entries }).is_ok();
    assert!(fits(4096, 5));
    assert!(!fits(2048, 5));
    assert!(!fits(4096, 4));
}

#[test]
fn a_file_over_helms_limit_matters_only_if_the_chart_holds_it() {
    let body = vec![0; MAX_FILE as usize + 1];
    let members = [
        File("Chart.yaml", WEB),
        File("dump.sql", &body),
        File(".helmignore", b"*.sql"),
    ];
    assert_eq!(
        names(&from_archive(&tar(&members)).unwrap()),
        [".helmignore", "Chart.yaml"]
    );
    assert_eq!(
        from_archive(&tar(&members[..2])).unwrap_err().code,
        code::chart::TOO_LARGE
    );
}

#[test]
fn archives_within_archives_end_at_the_limit_on_depth() {
    let mut bytes = tar(&[File("web/Chart.yaml", WEB)]);
    for _ in 0..MAX_DEPTH {
        bytes = gzip(&tar(&[
            File("web/Chart.yaml", WEB),
            File("web/charts/web.tgz", &bytes),
        ]));
    }
    assert_eq!(
        from_archive(&bytes).unwrap_err().code,
        code::chart::TOO_LARGE
    );
}

#[test]
fn what_is_no_archive_is_named() {
    for (bytes, words) in [
        (&b""[..], "it is empty"),
        (b"PK\x03\x04", "zip file"),
        (b"<!DOCTYPE html>", "web page"),
        (b"Not Found", "no valid tar header"),
        (&[b'x'; 2048], "no valid tar header"),
    ] {
        let error = from_archive(bytes).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn a_tar_cut_between_two_files_is_not_a_smaller_chart() {
    let whole = sample();
    for length in (0..whole.len()).step_by(512) {
        let error = from_archive(&whole[..length]).unwrap_err();
        assert_eq!(error.code, code::chart::BAD_ARCHIVE, "{length}");
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn files_come_out_as_they_went_in_whatever_the_order_and_format(
        files in btree_map("([a-cé ]{1,3}/){0,3}[a-c]{1,3}\\.txt", vec(0_u8..0xef, 0..1100), 0..6),
        format in 0_usize..4,
        turn: Index,
    ) {
        let mut files: BTreeMap<_, Bytes> = files.into_iter().map(|(name, body)| (name, body.into())).collect();
        files.insert("Chart.yaml".into(), WEB.into());
        let mut members: Vec<_> = files.iter().map(|(name, body)| File(name, body)).collect();
        members.rotate_left(turn.index(files.len()));
        let chart = from_archive(&compress(format, &tar(&members))).unwrap();
        prop_assert_eq!(chart.files(), &files);
        prop_assert_eq!(chart.digest(), Chart::from_files(files).unwrap().digest());
    }

    #[test]
    fn an_archive_that_is_cut_short_is_refused(format in 0_usize..4, length: Index) {
        let whole = compress(format, &sample());
        prop_assert!(from_archive(&whole[..length.index(whole.len())]).is_err());
    }

    /// Plain tar has no checksum of its bodies, so only `sha256` guards those.
    #[test]
    fn a_flipped_byte_never_gives_another_chart(format in 1_usize..4, at: Index, mask in 1_u8..) {
        let mut bytes = compress(format, &sample());
        *at.get_mut(&mut bytes) ^= mask;
        if let Ok(chart) = from_archive(&bytes) {
            prop_assert_eq!(chart.digest(), from_archive(&sample()).unwrap().digest());
        }
    }
}

proptest! {
    #![proptest_config(seeded(1024))]

    #[test]
    fn any_tangle_of_links_gives_an_error_or_plain_paths(
        tangle in vec((0..3, "[ab](/[ab]){0,2}", r"/?(\.\.|\.|a|b)(/(\.\.|\.|a|b)){0,3}"), 0..5),
    ) {
        let mut members = vec![File("Chart.yaml", WEB)];
        members.extend(tangle.iter().map(|(kind, name, target)| match kind {
            0 => File(name, b"inside"),
            1 => Symlink(name, target),
            _ => HardLink(name, target),
        }));
        if let Ok(chart) = from_archive(&tar(&members)) {
            for (name, body) in chart.files().iter().filter(|(name, _)| *name != "Chart.yaml") {
                prop_assert!(name.split('/').all(|part| part == "a" || part == "b"), "{}", name);
                prop_assert_eq!(body, "inside");
            }
        }
    }
}

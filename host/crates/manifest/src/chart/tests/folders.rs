//! Charts on the disk, their subcharts and their digests.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use super::Member::File;
use super::*;

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn load(path: &Path) -> Result<Arc<Chart>> {
    Loader::new(&Disk).load(path, FOLDER)
}

fn chart(files: &[(&str, &[u8])]) -> Result<Arc<Chart>> {
    load(folder(files).path())
}

#[test]
fn the_digest_tells_apart_every_change_that_helm_could_see() {
    let variants: [&[(&str, &[u8])]; 7] = [
        &[],
        &[("a", b"")],
        &[("a", b"bc")],
        &[("ab", b"c")],
        &[("charts/db/Chart.yaml", DB)],
        &[("charts/db/Chart.yaml", DB), ("a", b"bc")],
        &[("charts/db/Chart.yaml", DB), ("charts/db/a", b"bc")],
    ];
    let digest = |files: &[(&str, &[u8])]| {
        chart(&[&[("Chart.yaml", WEB)], files].concat())
            .unwrap()
            .digest()
    };
    let digests = std::collections::BTreeSet::from(variants.map(digest));
    assert_eq!(digests.len(), variants.len());
}

#[test]
fn a_subchart_is_the_same_as_a_folder_a_package_a_link_or_a_dependency() {
    let package = gzip(&tar(&[File("db/Chart.yaml", DB)]));
    let plain = chart(&[("Chart.yaml", WEB), ("charts/any/Chart.yaml", DB)]).unwrap();
    let packaged = chart(&[("Chart.yaml", WEB), ("charts/db-1.0.0.tgz", &package)]).unwrap();
    let both = folder(&[("web/Chart.yaml", WEB), ("db/Chart.yaml", DB)]);
    let [web, db] = ["web", "db"].map(|name| load(&both.path().join(name)).unwrap());
    fs::create_dir(both.path().join("web/charts")).unwrap();
    symlink("../../db", both.path().join("web/charts/db")).unwrap();
    let linked = load(&both.path().join("web")).unwrap();
    let attached = web.with_subcharts(vec![db]).unwrap();
    for other in [&packaged, &linked, &attached] {
        assert_eq!(other.digest(), plain.digest());
    }
}

#[test]
fn a_written_copy_loads_as_the_same_chart() {
    let web = chart(&[("Chart.yaml", WEB), ("files/a", b"\xef\xbb\xbfa")]).unwrap();
    assert_eq!(web.files()["files/a"], "a");
    let versions = [
        DB,
        b"name: db\nversion: 2.0.0\n",
        b"name: _db\nversion: 1.0.0\n",
    ];
    let subcharts = versions.map(|metadata| chart(&[("Chart.yaml", metadata)]).unwrap());
    let whole = web.with_subcharts(subcharts.into()).unwrap();
    let copy = folder(&[]);
    whole.write_to(copy.path()).unwrap();
    assert_eq!(load(copy.path()).unwrap().digest(), whole.digest());
}

#[test]
fn a_parents_ignore_rules_do_not_cut_an_attached_dependency() {
    let web = chart(&[("Chart.yaml", WEB), (".helmignore", b"*.txt")]).unwrap();
    let db = chart(&[("Chart.yaml", DB), ("schema.txt", b"")]).unwrap();
    let copy = folder(&[]);
    web.with_subcharts(vec![db])
        .unwrap()
        .write_to(copy.path())
        .unwrap();
    let loaded = load(copy.path()).unwrap();
    assert_eq!(names(&loaded.subcharts()[0]), ["Chart.yaml", "schema.txt"]);
}

#[test]
fn a_dangling_link_matters_only_if_it_is_not_left_out() {
    let web = folder(&[("Chart.yaml", WEB), ("charts/README.md", b"")]);
    symlink("../../gone", web.path().join("charts/toolkit")).unwrap();
    assert_eq!(load(web.path()).unwrap_err().code, code::chart::UNREADABLE);
    let own = Parts {
        subcharts: false,
        ..FOLDER
    };
    assert!(Loader::new(&Disk).load(web.path(), own).is_ok());
    fs::write(web.path().join(".helmignore"), "toolkit").unwrap();
    assert!(load(web.path()).unwrap().subcharts().is_empty());
}

#[test]
fn declared_dependencies_come_from_either_file() {
    let declared = b"dependencies: [{name: db}, {name: cache}]\n";
    let both = [WEB, declared].concat();
    for files in [
        &[("Chart.yaml", &both[..])][..],
        &[("Chart.yaml", WEB), ("requirements.yaml", declared)],
    ] {
        let web = chart(&[files, &[("charts/db/Chart.yaml", DB)]].concat()).unwrap();
        assert_eq!(web.missing_dependencies().collect::<Vec<_>>(), ["cache"]);
    }
}

#[test]
fn a_chart_that_helm_would_refuse_says_why() {
    for (name, bytes, words) in [
        ("Chart.yaml", &b""[..], "has no `name`"),
        ("Chart.yaml", b"name: web", "has no `version`"),
        (
            "Chart.yaml",
            b"name: ../web\nversion: 1",
            "is not a chart name",
        ),
        ("Chart.yaml", b"name: web\nversion: [", "Chart.yaml: line 2"),
        (".helmignore", b"!keep", "leaves out Chart.yaml"),
        (
            "charts/db/values.yaml",
            b"",
            "charts/db: there is no Chart.yaml",
        ),
    ] {
        let error = chart(&[("Chart.yaml", WEB), (name, bytes)]).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}

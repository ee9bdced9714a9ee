//! Writes a private copy of a chart for Helm to load.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::Path;

use bytes::Bytes;

use super::Chart;
use super::ignore::{self, Rules};
use diagnostics::{Error, Result, code};

impl Chart {
    /// Writes the chart into `dir`, so that Helm loads exactly this tree from there. Blocking.
    pub fn write_to(&self, dir: &Path) -> Result<()> {
        let mut files = BTreeMap::new();
        self.flatten("", &mut files);
        // Helm applies .helmignore again, now to attached and unpacked subcharts as well. It is
        // still a file of the chart, so it stays unless it would drop something.
        if files
            .get(ignore::FILE)
            .is_some_and(|rules| drops_any(rules, files.keys()))
        {
            files.remove(ignore::FILE);
        }
        write_all(dir, &files).map_err(|error| {
            let (name, dir) = (self.name(), dir.display());
            Error::new(
                code::chart::COPY,
                format!("cannot copy chart `{name}` to {dir}: {error}"),
            )
            .hint("free some space, or point TMPDIR elsewhere")
        })
    }

    fn flatten<'a>(&'a self, prefix: &str, files: &mut BTreeMap<String, &'a Bytes>) {
        let own = self.files().iter();
        files.extend(own.map(|(path, bytes)| (format!("{prefix}{path}"), bytes)));
        let mut taken = BTreeSet::new();
        for chart in self.subcharts() {
            // Helm goes by the name in Chart.yaml, so a second version can have any folder.
            let mut folder = chart.name().replace(['_', '.'], "-");
            while !taken.insert(folder.to_lowercase()) {
                folder.push('+');
            }
            chart.flatten(&format!("{prefix}charts/{folder}/"), files);
        }
    }
}

fn drops_any<'a>(rules: &[u8], mut paths: impl Iterator<Item = &'a String>) -> bool {
    Rules::parse(rules).map_or(true, |rules| paths.any(|path| rules.hides(path)))
}

fn write_all(dir: &Path, files: &BTreeMap<String, &Bytes>) -> io::Result<()> {
    for (name, bytes) in files {
        let folder = name.rsplit_once('/').map_or("", |(folder, _)| folder);
        fs::create_dir_all(dir.join(folder))?;
        fs::write(dir.join(name), bytes)?;
    }
    Ok(())
}

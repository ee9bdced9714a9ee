//! `plugin lock`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::{Context, Reply};
use diagnostics::{Error, Location, code};
use plugin::Catalog;
use plugin::bundle::{Bundle, LOCK, LockChange, LockStatus, PluginLock};

#[derive(clap::Args)]
pub struct LockArgs {
    /// The folder of plugins
    dir: PathBuf,
    /// Write nothing, and exit 2 if the lock is missing or stale
    #[arg(long)]
    check: bool,
}

pub fn run(args: &LockArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let bundle = Bundle::read(&args.dir)?;
    let lock = PluginLock::of(&bundle)?;
    // What every run would refuse is better found before it is signed.
    Catalog::new(vec![bundle.clone()], &cx.events)?;
    let old = match bundle.stored_lock() {
        Ok(old) => old,
        Err(error) if args.check || error.code == code::bundle::LOCK_VERSION => {
            return Err(error.into());
        }
        // Missing, or mangled by a merge: everything is shown as new.
        Err(_) => PluginLock::default(),
    };
    let (changes, stale) = (lock.changes_since(&old), lock != old);
    let path = args.dir.join(LOCK);
    let file = path.display().to_string();
    let mut reply = Reply::new(
        changes.iter().map(describe).collect::<String>(),
        json!({"lock": file, "changed": stale, "plugins": changes}),
    );
    if !stale {
        // Not written again, so that its signature stays valid.
        reply.text += &format!("{file} is up to date.\n");
    } else if args.check {
        let error = Error::new(code::bundle::MISMATCH, format!("{LOCK} is stale"));
        let hint = format!("run `armada-run plugin lock {}`", args.dir.display());
        reply
            .errors
            .push(error.at(&Location::file(&file)).hint(hint));
    } else {
        Bundle::replace_file(&args.dir, LOCK, &lock.render()?)?;
        let again = if bundle.is_signed() { " again" } else { "" };
        reply.text += &format!("Wrote {file}. Review it, then sign it{again}.\n");
    }
    Ok(reply)
}

fn describe(change: &LockChange<'_>) -> String {
    let Some(plugin) = change.after.or(change.before) else {
        return String::new();
    };
    let status = match change.status {
        LockStatus::New => "new",
        LockStatus::Changed => "changed",
        LockStatus::Removed => "removed",
        LockStatus::Unchanged => "unchanged",
    };
    let mut text = format!("{status:<9} {} {}", plugin.name, plugin.version);
    if plugin.name != change.folder {
        text += &format!(" in {}/", change.folder);
    }
    if let (LockStatus::Changed, Some(before)) = (change.status, change.before) {
        let mut parts = Vec::new();
        if before.version != plugin.version {
            parts.push(format!("was {}", before.version));
        }
        if before.toml_sha256 != plugin.toml_sha256 {
            parts.push("plugin.toml".to_owned());
        }
        if before.wasm_sha256 != plugin.wasm_sha256 {
            parts.push("plugin.wasm".to_owned());
        }
        if !parts.is_empty() {
            text += &format!(" ({})", parts.join(", "));
        }
    }
    text + "\n" + &rights(change)
}

/// Every claim and right, with those that came or went marked.
fn rights(change: &LockChange<'_>) -> String {
    let Some(after) = change.after else {
        return String::new();
    };
    let none = Default::default();
    let before = change
        .before
        .map_or((&none, &none), |it| (&it.claims, &it.asks));
    let mut text = String::new();
    for (verb, old, new) in [
        ("claims", before.0, &after.claims),
        ("asks", before.1, &after.asks),
    ] {
        for right in new.union(old) {
            let mark = match (old.contains(right), new.contains(right)) {
                (false, _) => '+',
                (_, false) => '-',
                _ => ' ',
            };
            text += &format!("  {mark} {verb} {right}\n");
        }
    }
    text
}

//! The manual's generated pages are fresh, and its links lead somewhere.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use armada_run::cli::{Cli, leaves};
use clap::{Arg, CommandFactory};
use diagnostics::{Class, code};

use crate::support::*;

const REGENERATE: &str = "ARMADA_RUN_REGENERATE=1 scripts/test manual::";

fn assert_fresh(page: &str, title: &str, body: &str) {
    let text = format!("# {title}\n\n<!-- Generated: {REGENERATE} -->\n\n{body}");
    if env::var_os("ARMADA_RUN_REGENERATE").is_some() {
        fs::write(repository(page), &text).unwrap();
    }
    let stored = fs::read_to_string(repository(page)).unwrap_or_default();
    assert!(stored == text, "{page} is stale; run `{REGENERATE}`");
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}

#[test]
fn every_error_code_is_explained() {
    let mut page = String::from(
        "Every error and warning has a code that never changes its meaning. It is printed with the message, and is the \
         `code` field under [`--output json`](output.md). Exit 2 promises that nothing was changed, so an error of that \
         kind exits 1 once a run has begun to write.\n",
    );
    let (mut seen, mut area) = (BTreeSet::new(), "");
    for code in code::all() {
        assert!(seen.insert(code.id), "two codes are called {code}");
        let (own, _) = code.id.split_once('.').unwrap();
        if own != std::mem::replace(&mut area, own) {
            write!(
                page,
                "\n## {own}\n\n| Code | Exit | Meaning |\n|---|---|---|\n"
            )
            .unwrap();
        }
        let exit = match code.class {
            Class::Input => "2",
            Class::Failure => "1",
            Class::Warning => "warning",
        };
        writeln!(page, "| `{code}` | {exit} | {} |", cell(code.meaning)).unwrap();
    }
    // An area that `code::all` forgot would be missing from the page.
    let areas: BTreeSet<_> = seen.iter().filter_map(|id| id.split('.').next()).collect();
    for file in files_in("host/crates/diagnostics/src/code")
        .iter()
        .filter(|file| !file.ends_with("mod.rs") && !file.ends_with("types.rs"))
    {
        let area = file.file_stem().unwrap().to_str().unwrap();
        assert!(areas.contains(area), "`code::all` lacks {area}");
    }
    assert_fresh("docs/errors.md", "Errors", &page);
}

fn row(arg: &Arg) -> String {
    let value = arg
        .get_value_names()
        .and_then(<[_]>::first)
        .filter(|_| arg.get_action().takes_values());
    let choices: Vec<_> = arg
        .get_possible_values()
        .iter()
        .map(|choice| choice.get_name().to_owned())
        .collect();
    let value = value.map(|name| {
        if choices.is_empty() {
            name.to_string()
        } else {
            choices.join("|")
        }
    });
    let short = arg.get_short().map(|short| format!("-{short},"));
    let words: Vec<_> = [short, arg.get_long().map(|long| format!("--{long}")), value]
        .into_iter()
        .flatten()
        .collect();
    let mut help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if let Some(default) = arg
        .get_default_values()
        .first()
        .filter(|_| arg.get_action().takes_values())
    {
        write!(help, " [default: {}]", default.display()).unwrap();
    }
    if let Some(name) = arg.get_env() {
        write!(help, " [env: {}]", name.display()).unwrap();
    }
    format!("| `{}` | {} |\n", cell(&words.join(" ")), cell(&help))
}

fn table<'a>(args: impl IntoIterator<Item = &'a Arg>) -> String {
    let rows: String = args.into_iter().map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
    }
}

#[test]
fn the_command_reference_matches_the_program() {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let commands = leaves(&program);
    let shown = |arg: &&Arg| !arg.is_hide_set() && arg.get_id() != "help";
    // Flags under a heading that several commands have are listed once, below the commands.
    let is_shared = |arg: &Arg| {
        let is_it = |other: &Arg| other.get_id() == arg.get_id() && row(other) == row(arg);
        let has_it = |command: &clap::Command| command.get_arguments().any(is_it);
        arg.get_help_heading().is_some()
            && commands
                .iter()
                .filter(|(_, command)| has_it(command))
                .count()
                > 1
    };
    let mut shared: Vec<&Arg> = Vec::new();
    for arg in commands
        .iter()
        .flat_map(|(_, command)| command.get_arguments())
        .filter(shown)
    {
        if is_shared(arg) && !shared.iter().any(|known| row(known) == row(arg)) {
            shared.push(arg);
        }
    }
    let mut headings: Vec<&str> = Vec::new();
    for heading in shared.iter().filter_map(|arg| arg.get_help_heading()) {
        if !headings.contains(&heading) {
            headings.push(heading);
        }
    }
    let under = |heading: &str, args: &[&Arg]| -> Vec<Arg> {
        args.iter()
            .filter(|arg| arg.get_help_heading() == Some(heading))
            .map(|arg| (*arg).clone())
            .collect()
    };

    let mut page = String::from(
        "`armada-run MANIFEST...` is the same as `apply`. [Output](output.md) has the exit codes.\n",
    );
    for (name, command) in &commands {
        let local = command
            .get_arguments()
            .filter(shown)
            .filter(|arg| !arg.is_global_set());
        let (common, own): (Vec<_>, Vec<_>) = local.partition(|arg| is_shared(arg));
        let about = command.get_about().unwrap();
        write!(page, "\n## {name}\n\n{about}.\n{}", table(own)).unwrap();
        let link = |heading: &&str| {
            let has = under(heading, &common);
            let lacks = under(heading, &shared)
                .into_iter()
                .filter(|arg| !has.iter().any(|own| row(own) == row(arg)));
            let lacks: Vec<_> = lacks
                .map(|arg| format!("`--{}`", arg.get_long().unwrap()))
                .collect();
            let but = if lacks.is_empty() {
                String::new()
            } else {
                format!(" without {}", lacks.join(", "))
            };
            (!has.is_empty()).then(|| format!("[{heading}](#flags-{}){but}", anchor(heading)))
        };
        let links: Vec<_> = headings.iter().filter_map(link).collect();
        if !links.is_empty() {
            write!(page, "\nShared flags: {}.\n", links.join("; ")).unwrap();
        }
    }
    for heading in headings {
        write!(
            page,
            "\n## Flags: {heading}\n{}",
            table(&under(heading, &shared))
        )
        .unwrap();
    }
    assert_fresh("docs/cli.md", "Command line", &page);
}

/// What GitHub makes of a heading.
fn anchor(heading: &str) -> String {
    let kept = heading
        .trim()
        .chars()
        .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    repository(folder)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn every_link_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let mut pages = files_in("docs");
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.push(repository("README.md"));
    let mut broken = Vec::new();
    for page in &pages {
        for found in link.captures_iter(&fs::read_to_string(page).unwrap()) {
            let target = if found[1].is_empty() {
                page.clone()
            } else {
                page.with_file_name(&found[1])
            };
            let has_heading = |wanted: regex::Match<'_>| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines()
                    .filter(|line| line.starts_with('#'))
                    .any(|line| anchor(line.trim_start_matches('#')) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

//! Spellings of a command line that clap cannot express.

use std::ffi::OsString;
use std::path::Path;

use diagnostics::closest;

/// Makes `apply` the default command, and spells out Armada's `-tn`.
pub(super) fn normalise(mut args: Vec<OsString>, definition: &clap::Command) -> Vec<OsString> {
    for arg in args.iter_mut().skip(1).take_while(|arg| *arg != "--") {
        if let Some(rest) = arg
            .to_str()
            .and_then(|arg| arg.strip_prefix("-tn"))
            .filter(|rest| rest.is_empty() || rest.starts_with('='))
        {
            *arg = format!("--tiller-namespace{rest}").into();
        }
    }
    if first_word(&args, definition).is_some_and(|word| !is_for_clap(&word, definition)) {
        args.insert(1, "apply".into());
    }
    args
}

/// Commands of Helm and helmfile, and ours for the same.
const SYNONYMS: [(&str, &str); 8] = [
    ("diff", "plan"),
    ("template", "render"),
    ("sync", "apply"),
    ("install", "apply"),
    ("upgrade", "apply"),
    ("destroy", "delete"),
    ("uninstall", "delete"),
    ("deps", "lock"),
];

fn synonym(word: &str) -> Option<&'static str> {
    SYNONYMS
        .iter()
        .find(|pair| pair.0 == word && !Path::new(word).exists())
        .map(|pair| pair.1)
}

/// Names our command, where another tool's word for it would pass for a missing file.
pub(super) fn refuse_synonym(
    args: &[OsString],
    definition: &clap::Command,
) -> Result<(), clap::Error> {
    let Some((ours, word)) =
        first_word(args, definition).and_then(|word| Some((synonym(&word)?, word)))
    else {
        return Ok(());
    };
    let message = format!("there is no `{word}` command: use `armada-run {ours}`\n");
    Err(clap::Error::raw(
        clap::error::ErrorKind::InvalidSubcommand,
        message,
    ))
}

/// After a flag that is not global, a command's name would pass for a file of the implied `apply`.
pub(super) fn refuse_late_command(
    matches: &clap::ArgMatches,
    definition: &clap::Command,
) -> Result<(), clap::Error> {
    let apply = matches.subcommand_matches("apply");
    let first = apply.and_then(|apply| apply.get_raw("manifests")?.next());
    let Some(command) = first.and_then(|word| definition.find_subcommand(word)) else {
        return Ok(());
    };
    let name = command.get_name();
    let message = format!(
        "the command `{name}` must come before its flags; for a file or folder, write `./{name}`\n"
    );
    Err(clap::Error::raw(
        clap::error::ErrorKind::InvalidSubcommand,
        message,
    ))
}

/// The first argument that is neither a global flag nor its value.
fn first_word(args: &[OsString], definition: &clap::Command) -> Option<String> {
    let mut words = args.iter().skip(1).map(|arg| arg.to_string_lossy());
    loop {
        let word = words.next()?;
        match awaits_value(&word, definition) {
            Some(true) => drop(words.next()),
            Some(false) => {}
            None => return Some(word.into_owned()),
        }
    }
}

/// Whether the next word is the value of `word`. `None` unless `word` is made of global flags.
fn awaits_value(word: &str, definition: &clap::Command) -> Option<bool> {
    let flags = || definition.get_arguments();
    if let Some(long) = word.strip_prefix("--") {
        let name = long.split('=').next()?;
        let flag = flags().find(|flag| {
            let aliases = flag.get_all_aliases().unwrap_or_default();
            flag.get_long() == Some(name) || aliases.contains(&name)
        })?;
        return Some(flag.get_action().takes_values() && name == long);
    }
    let mut letters = word.strip_prefix('-').filter(|_| word != "-")?.chars();
    while let Some(letter) = letters.next() {
        let flag = flags().find(|flag| flag.get_short() == Some(letter))?;
        if flag.get_action().takes_values() {
            return Some(letters.as_str().is_empty());
        }
    }
    Some(false)
}

/// Whether `word` is a command, or a misspelt one that clap will suggest a cure for.
fn is_for_clap(word: &str, definition: &clap::Command) -> bool {
    let commands = || definition.get_subcommands().map(clap::Command::get_name);
    ["help", "-h", "--help", "-V", "--version"].contains(&word)
        || synonym(word).is_some()
        || commands().any(|command| command == word)
        || (closest(word, commands()).is_some()
            && !word.starts_with('-')
            && !Path::new(word).exists())
}

/// Whether a command line that does not parse wants its error as JSON.
pub(super) fn asks_for_json(args: &[OsString]) -> bool {
    let is_joined = |arg: &OsString| arg == "--output=json" || arg == "-ojson" || arg == "-o=json";
    let is_pair =
        |[flag, value]: &[OsString; 2]| (flag == "--output" || flag == "-o") && value == "json";
    args.iter().any(is_joined) || args.array_windows().any(is_pair)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::command::Cli;

    fn spelt_out(line: &str) -> String {
        let args = format!("armada-run {line}")
            .split_whitespace()
            .map(OsString::from)
            .collect();
        normalise(args, &Cli::command())[1..]
            .join(" ".as_ref())
            .into_string()
            .unwrap()
    }

    #[test]
    fn the_definition_is_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn a_manifest_with_no_command_is_applied() {
        for line in [
            "site.yaml",
            "-",
            "--plugins plan site.yaml",
            "--debug --output json site.yaml",
            "-qojson site.yaml",
            "-qf plan site.yaml",
        ] {
            assert_eq!(spelt_out(line), format!("apply {line}"));
        }
    }

    #[test]
    fn commands_and_near_misses_are_left_alone() {
        for line in [
            "",
            "--version",
            "--debug plan site.yaml",
            "-o json validate x",
            "--output=json schema",
            "-ojson plan site.yaml",
            "-o=json plan site.yaml",
            "-qo json plan site.yaml",
            "--debug-logging plan site.yaml",
            "aply site.yaml",
        ] {
            assert_eq!(spelt_out(line), line);
        }
    }

    #[test]
    fn json_is_asked_for_in_any_spelling() {
        let asks = |line: &str| asks_for_json(&Vec::from_iter(line.split(' ').map(OsString::from)));
        for line in [
            "-o json",
            "-ojson",
            "-o=json",
            "--output json",
            "--output=json",
        ] {
            assert!(asks(line), "{line}");
        }
        assert!(!asks("-o text json"));
    }

    #[test]
    fn armadas_short_flag_for_tillers_namespace_works() {
        assert_eq!(spelt_out("tiller -tn ops"), "tiller --tiller-namespace ops");
    }
}

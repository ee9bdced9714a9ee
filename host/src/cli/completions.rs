//! `completions` and `man`: what the shell and `man` need to know of the command line.

use serde_json::Value;

use super::Reply;

/// The arguments of `completions`.
#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell to print the script for
    shell: clap_complete::Shell,
}

pub(super) fn script(args: &CompletionsArgs, mut cli: clap::Command) -> Reply {
    let mut text = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "armada-run", &mut text);
    reply(&text)
}

/// One page, with each command's options after the common ones.
pub(super) fn man_page(cli: &clap::Command) -> Reply {
    let mut text = Vec::new();
    // Writing to memory cannot fail.
    let _ = clap_mangen::Man::new(cli.clone()).render(&mut text);
    for (name, command) in leaves(cli) {
        text.extend(format!(".SH \"armada-run {name}\"\n").bytes());
        let (page, mut sections) = (clap_mangen::Man::new(command), Vec::new());
        let _ = page
            .render_description_section(&mut sections)
            .and_then(|()| page.render_options_section(&mut sections));
        text.extend(
            String::from_utf8_lossy(&sections)
                .replace(".SH DESCRIPTION\n", "")
                .replace(".SH ", ".SS ")
                .bytes(),
        );
    }
    reply(&text)
}

/// Every visible command that does something, with its full name.
pub fn leaves(command: &clap::Command) -> Vec<(String, clap::Command)> {
    let visible = command
        .get_subcommands()
        .filter(|inner| !inner.is_hide_set());
    let expand = |inner: &clap::Command| match inner.has_subcommands() {
        true => leaves(inner)
            .into_iter()
            .map(|(name, leaf)| (format!("{} {name}", inner.get_name()), leaf))
            .collect(),
        false => vec![(inner.get_name().to_owned(), inner.clone())],
    };
    visible.flat_map(expand).collect()
}

fn reply(text: &[u8]) -> Reply {
    let text = String::from_utf8_lossy(text).into_owned();
    Reply::new(text.clone(), Value::from_iter([("text", text)]))
}

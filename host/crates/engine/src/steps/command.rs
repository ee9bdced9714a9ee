//! Runs a chart's own commands, which a helmfile calls hooks.

use std::process::Stdio;

use diagnostics::{Error, Phase, Result, code};
use manifest::{ChartDocument, HookCommand};

use crate::connection::Writer;
use crate::progress::ChartProgress;

/// How many of a failed command's last lines are shown.
const TAIL: usize = 20;

/// Runs those that go before the chart, or after it.
pub async fn run_commands(
    chart: &ChartDocument,
    is_after: bool,
    progress: &mut ChartProgress,
    writer: &Writer,
) -> Result<()> {
    for hook in chart
        .commands
        .iter()
        .filter(|hook| hook.is_after == is_after)
    {
        progress.enter(if is_after {
            Phase::PostActions
        } else {
            Phase::PreActions
        });
        progress.events.info(format!("running the {hook}"));
        writer.unless_stopped(run(hook, progress, writer)).await?;
        // The hook may have changed anything. As in helmfile, its time is no part of the chart's timeout.
        writer.cluster.forget_types();
        writer.live.clear();
        progress.restart_clock();
    }
    Ok(())
}

async fn run(hook: &HookCommand, progress: &ChartProgress, writer: &Writer) -> Result<()> {
    let failed = |why: String| {
        Error::new(code::run::HOOK, format!("the {hook} {why}"))
            .hint("fix the hook in the helmfile, and run again")
    };
    let (pinned, _kubeconfig) = writer.cluster().await?.pinned_env()?;
    let program = if hook.program.contains('/') {
        hook.folder.join(&hook.program)
    } else {
        hook.program.clone().into()
    };
    let mut command = writer.net.env().command(program);
    command
        .args(&hook.arguments)
        .current_dir(&hook.folder)
        .envs(pinned)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = command
        .output()
        .await
        .map_err(|error| failed(format!("could not start: {error}")))?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // As one text, since a secret may span lines.
    progress.events.redactor().catch_up();
    let said = progress.events.redactor().text(&said);
    let lines = Vec::from_iter(said.lines());
    if !output.status.success() {
        return Err(failed(format!("ended with {}", output.status))
            .details(lines[lines.len().saturating_sub(TAIL)..].iter().copied()));
    }
    lines
        .into_iter()
        .filter(|_| hook.shows_output)
        .for_each(|line| progress.events.info(line));
    Ok(())
}

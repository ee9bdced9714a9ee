//! `plugin test`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::{Context, Reply};
use diagnostics::{Error, code};
use plugin::author::{self, CaseRunner};
use plugin::bundle;

#[derive(clap::Args)]
pub struct PluginTestArgs {
    /// The plugin's folder, whose tests/*.yaml hold the cases
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Run only the cases whose name contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

pub async fn run(args: PluginTestArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (plugin, cache_dir) = match bundle::open_member(&args.folder, &cx.env)? {
        Some(signed) => (signed, None),
        None => (author::read_plugin(&args.folder)?, Some(&*cx.cache_dir)),
    };
    let mut cases = author::read_cases(&args.folder)?;
    if let Some(filter) = &args.filter {
        cases.retain(|case| case.name.contains(filter));
        if cases.is_empty() {
            return Err(Error::new(
                code::plugin::CASE,
                format!("no case has `{filter}` in its name"),
            )
            .into());
        }
    }
    if let Some(warning) = author::staleness(&args.folder) {
        cx.events.warn(warning);
    }
    let runner = CaseRunner::new(plugin, cache_dir, &cx.events).await?;

    let (mut text, mut results, mut errors) = (String::new(), Vec::new(), Vec::new());
    for case in &cases {
        let finished = async { Ok::<_, Error>(runner.run(case).await) };
        let outcome = cx.unless_signalled(finished).await?;
        text += &format!(
            "{:<6} {}\n",
            if outcome.is_ok() { "ok" } else { "FAILED" },
            case.name
        );
        results.push(json!({"name": case.name, "passed": outcome.is_ok()}));
        errors.extend(outcome.err());
    }
    text += &format!(
        "\n{} passed, {} failed\n",
        cases.len() - errors.len(),
        errors.len()
    );
    Ok(Reply {
        errors,
        ..Reply::new(text, json!({"cases": results}))
    })
}

//! `resolve`: prints the site as JSON, secrets included.

use serde_json::{Value, json};

use super::input::InputArgs;
use super::{Context, Reply};
use diagnostics::{Error, code};
use manifest::{ChartDocument, Group, Site};

/// The arguments of `resolve`.
#[derive(clap::Args)]
pub struct ResolveArgs {
    /// Print the documents as YAML instead, rendered but with no Manifest resolved
    #[arg(long, conflicts_with_all = ["target_manifest", "values", "set", "set_json"])]
    documents: bool,
    #[command(flatten)]
    input: InputArgs,
}

/// Prints one JSON document, whether or not the input is valid.
pub async fn run(args: ResolveArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    if args.documents {
        let input = args.input.read(cx).await?;
        for (chart, hook) in input
            .commands
            .iter()
            .flat_map(|(chart, hooks)| hooks.iter().map(move |hook| (chart, hook)))
        {
            let message = format!(
                "chart `{chart}`: the {hook} is left out, since a document cannot run a program"
            );
            cx.events.warn(
                Error::new(code::manifest::IGNORED, message)
                    .hint("use a plugin, a `manifests` source or a step of your pipeline"),
            );
        }
        let stream = input.stream(&cx.events)?;
        return Ok(Reply {
            verbatim: true,
            ..Reply::new(stream, Value::Null)
        });
    }
    let site = async {
        engine::resolve(
            &args.input.read(cx).await?,
            &args.input.net(cx)?,
            &cx.events,
        )
        .await
    };
    let (json, errors) = match site.await {
        Ok(site) => {
            for warning in site.unrendered(|_| true) {
                cx.events.warn(warning);
            }
            (describe(&site), Vec::new())
        }
        Err(errors) => {
            let reason = errors
                .first()
                .map(|error| cx.events.redactor().text(&reason(error)));
            (json!({"valid": false, "reason": reason}), errors)
        }
    };
    Ok(Reply {
        errors,
        verbatim: true,
        ..Reply::new(ascii_line(&json), json)
    })
}

fn describe(site: &Site) -> Value {
    let chart = |chart: &ChartDocument| {
        let dependencies: Vec<&str> = chart
            .dependencies
            .iter()
            .flatten()
            .map(|dependency| dependency.name.as_str())
            .collect();
        json!({
            "name": chart.name,
            "release": chart.release,
            "namespace": chart.namespace,
            "dependencies": dependencies,
            "values": chart.values,
        })
    };
    let group = |group: &Group| {
        let mut json = json!({"name": group.name, "sequenced": group.sequenced});
        json["charts"] = group.charts.iter().map(|each| chart(each)).collect();
        json
    };
    let mut json = json!({"valid": true, "release_prefix": site.release_prefix});
    json["groups"] = site.groups.iter().map(group).collect();
    json
}

fn reason(error: &Error) -> String {
    let stage = match error.code {
        code::manifest::SYNTAX | code::manifest::ENCODING => "yaml",
        code::manifest::TARGET => "manifest",
        _ => "validate",
    };
    match &error.location {
        Some(at) => format!("{stage}: {at}: {error}"),
        None => format!("{stage}: {error}"),
    }
}

/// Compact JSON in printable ASCII, so that no value can drive a terminal.
fn ascii_line(json: &Value) -> String {
    let mut line = String::new();
    for c in json.to_string().chars() {
        match c {
            ' '..='~' => line.push(c),
            _ => line.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            ),
        }
    }
    line + "\n"
}

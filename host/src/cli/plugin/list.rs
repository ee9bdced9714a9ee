//! `plugin list`.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::cli::input::DownloadArgs;
use crate::cli::{Context, Reply};
use crate::terminal::one_line;
use diagnostics::Error;
use manifest::Capabilities;
use plugin::{Catalog, Plugin, bundle};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Folders of plugins or oci:// bundles, to show beside the embedded plugins
    #[arg(value_name = "DIR")]
    locations: Vec<String>,
    /// The same, as `apply` takes it
    #[arg(long, value_name = "DIR")]
    plugins: Vec<String>,
    /// Accept only bundles that this public key has signed (repeatable; also $ARMADA_RUN_TRUST)
    #[arg(long, value_name = "KEY")]
    trust: Vec<PathBuf>,
    /// Certificates to trust for a registry
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,
}

pub async fn run(args: ListArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let downloads = DownloadArgs {
        ca_bundle: args.ca_bundle,
        ..DownloadArgs::default()
    };
    let net = downloads.net(cx)?;
    let locations = [args.locations, args.plugins].concat();
    let opened = bundle::open(&locations, &args.trust, &net, &cx.cache_dir, &cx.events).await?;
    let catalog = Catalog::new(opened.bundles, &cx.events)?;
    let text: Vec<_> = catalog.plugins().map(|plugin| text(plugin)).collect();
    let json: Vec<_> = catalog.plugins().map(|plugin| json(plugin)).collect();
    Ok(Reply::new(text.join("\n"), json!({"plugins": json})))
}

fn text(plugin: &Plugin) -> String {
    let descriptor = &plugin.descriptor;
    // On one line, so that a description cannot pass itself off as the fields below it.
    let about = one_line(&descriptor.description);
    let fields = [
        (
            "about",
            Vec::from_iter((!about.is_empty()).then_some(about)),
        ),
        ("exports", vec![plugin.exports()]),
        (
            "claims",
            [&descriptor.claims.waiter[..], &descriptor.claims.source].concat(),
        ),
        ("asks", asks(&descriptor.asks)),
        ("sha256", vec![plugin.digest().to_owned()]),
        ("signer", Vec::from_iter(plugin.signer.clone())),
    ];
    let mut text = format!(
        "{} {} ({})\n",
        descriptor.name, descriptor.version, plugin.origin
    );
    for (label, lines) in fields {
        for (at, line) in lines.iter().enumerate() {
            text += &format!("  {:<8} {line}\n", if at == 0 { label } else { "" });
        }
    }
    text
}

fn asks(asks: &Capabilities) -> Vec<String> {
    let mut lines = Vec::new();
    for rule in &asks.kube {
        let mut line = format!(
            "kube: {} on {}",
            rule.verbs.join(", "),
            rule.resources.join(", ")
        );
        if !rule.namespaces.is_empty() {
            line += &format!(", also in namespace {}", rule.namespaces.join(", "));
        }
        lines.push(line);
    }
    for (name, list) in [("http", &asks.http), ("env", &asks.env)] {
        lines.extend((!list.is_empty()).then(|| format!("{name}: {}", list.join(", "))));
    }
    lines.extend(
        asks.release
            .then(|| "release: values and rendered objects".to_owned()),
    );
    if lines.is_empty() {
        lines.push("nothing".into());
    }
    lines
}

fn json(plugin: &Plugin) -> Value {
    let descriptor = &plugin.descriptor;
    json!({
        "name": descriptor.name,
        "version": descriptor.version,
        "description": descriptor.description,
        "origin": plugin.origin,
        "exports": plugin.roles,
        "claims": descriptor.claims,
        "asks": descriptor.asks,
        "sha256": plugin.digest(),
        "signer": plugin.signer,
    })
}

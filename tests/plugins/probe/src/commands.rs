//! The probe's commands. What a host call returns is written to the log.

use std::hint::black_box;

use crate::armada_run::plugin1_0_0::types::{Error, ErrorKind};
use crate::armada_run::plugin1_0_0::{clock, env, http, kube, log, release};
use crate::armada_run::plugin1_1_0::{context, mask, pod_log};
use crate::wasi;

pub fn perform(words: &[&str]) -> Result<(), Error> {
    match words {
        [] => {}
        ["try", rest @ ..] => {
            perform(rest).unwrap_or_else(|error| say(&format!("{:?}", error.kind)))
        }
        ["say", rest @ ..] => say(&rest.join(" ")),
        ["warn", rest @ ..] => log::write(log::Level::Warning, &rest.join(" ")),
        ["fail", rest @ ..] => return Err(failure(&rest.join(" "))),
        ["sleep", millis] => clock::sleep(millis.parse().unwrap_or(u64::MAX)),
        ["fill", mebibytes] => {
            black_box(vec![1_u8; mebibytes.parse::<usize>().unwrap_or(0) << 20]).leak();
        }
        ["time"] => say(&format!("now {} left {}", clock::now(), clock::time_left())),
        ["env", name] => say(&format!(
            "{name} is {}",
            env::get(name)?.as_deref().unwrap_or("unset")
        )),
        ["http", method, url] => {
            let response = request(method, url)?;
            say(&format!(
                "{} {}",
                response.status,
                String::from_utf8_lossy(&response.body)
            ));
        }
        ["values"] => say(&release::values()?),
        ["objects", kind] => {
            let (new, old) = (
                release::objects(Some(kind))?,
                release::previous_objects(Some(kind))?,
            );
            say(&format!("{} new, {} previous", new.len(), old.len()));
        }
        ["kube", verb, resource, namespace, argument] => {
            say(&cluster(verb, resource, namespace, argument)?)
        }
        ["history"] => say(&history()?),
        ["context"] => say(&format!(
            "{} hooks, {} CRDs, good values {}",
            context::hooks()?.len(),
            context::crds()?.len(),
            context::last_good_values()?.as_deref().unwrap_or("none")
        )),
        ["mask", text] => mask::add(text),
        ["logs", namespace, pod] => say(&pod_log::read(&pod_log::Request {
            namespace: (*namespace != "-").then(|| (*namespace).into()),
            pod: (*pod).into(),
            container: None,
            tail_lines: None,
        })?),
        ["wasi", what] => return system(what),
        [what] => return misbehave(what),
        _ => return Err(failure("no such command")),
    }
    Ok(())
}

fn history() -> Result<String, Error> {
    let revision = |it: Option<context::Revision>| match it {
        Some(it) => format!(
            "{} ({} {} {})",
            it.number,
            it.chart_name,
            it.chart_version,
            it.app_version.unwrap_or_default()
        ),
        None => "none".into(),
    };
    let history = context::get()?;
    Ok(format!(
        "revision {} after {}, good {}, retry {}",
        revision(Some(history.current)),
        revision(history.previous),
        revision(history.last_good),
        history.retry
    ))
}

/// `-` is the chart's namespace, or the empty selector.
fn cluster(verb: &str, resource: &str, namespace: &str, name: &str) -> Result<String, Error> {
    let at = kube::Collection {
        resource_type: resource.into(),
        namespace: (namespace != "-").then(|| namespace.into()),
    };
    let selector = name.trim_start_matches('-');
    let object = format!(r#"{{"metadata":{{"name":"{name}","labels":{{"by":"probe"}}}}}}"#);
    Ok(match verb {
        "get" => kube::get(&at, name)?.unwrap_or_else(|| "absent".into()),
        "list" => format!("listed {}", kube::list(&at, selector)?.len()),
        "create" => kube::create(&at, &object)?,
        "patch" => kube::patch(&at, name, &object)?,
        "delete" => format!(
            "deleted {}",
            kube::delete(&at, name, None, kube::Propagation::Foreground)?
        ),
        "wait-gone" => kube::wait_gone(&at, name, None, None).map(|()| "gone".into())?,
        "wait-ready" => kube::wait_ready(&at, name, None).map(|()| "ready".into())?,
        "watch" => {
            let first = kube::watch(&at, selector, None, None)?;
            say(&format!("watching {}", first.objects.len()));
            format!(
                "changed to {}",
                kube::watch(&at, selector, Some(&first.cursor), None)?
                    .objects
                    .len()
            )
        }
        _ => return Err(failure("no such verb")),
    })
}

fn system(what: &str) -> Result<(), Error> {
    use wasi::sockets::{network::IpAddressFamily, tcp_create_socket::create_tcp_socket};
    let print = |text: &str| {
        drop(wasi::cli::stdout::get_stdout().blocking_write_and_flush(text.as_bytes()))
    };
    match what {
        "files" if wasi::filesystem::preopens::get_directories().is_empty() => {
            Err(failure("no folder is open"))
        }
        "env" if wasi::cli::environment::get_environment().is_empty() => {
            Err(failure("the environment is empty"))
        }
        "socket" => create_tcp_socket(IpAddressFamily::Ipv4)
            .map(drop)
            .map_err(|code| failure(code.name())),
        "print" => {
            ["in two ", "pieces\n\x1b[2Jno line ending"]
                .into_iter()
                .for_each(print);
            Ok(())
        }
        "flood" => loop {
            print(&"x".repeat(4096));
        },
        _ => Ok(()),
    }
}

fn misbehave(what: &str) -> Result<(), Error> {
    match what {
        "loop" => loop {
            black_box(());
        },
        "eat" => loop {
            black_box(Vec::<u8>::with_capacity(16 << 20)).leak();
        },
        "recurse" => Err(failure(&recurse(0).to_string())),
        "flood" => loop {
            log::write(log::Level::Debug, "again");
        },
        "mask-flood" => loop {
            mask::add("again");
        },
        "huge" => Err(failure(&"x".repeat(8 << 20))),
        "panic" => panic!("the probe gives up"),
        "escapes" => {
            let text = "\x1b[2J\x1b]0;title\x07\u{9b}31m\rescaped";
            say(text);
            Err(Error {
                hint: Some(text.into()),
                ..failure(text)
            })
        }
        _ => Err(failure("no such command")),
    }
}

/// Keeps nothing in linear memory, so that it is the engine's stack that runs out.
fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX {
        0
    } else {
        recurse(depth + 1).rotate_left(1) ^ depth
    }
}

pub fn headers() -> Vec<http::Header> {
    vec![("x-probe".into(), "for the first origin".into())]
}

pub fn request(method: &str, url: &str) -> Result<http::Response, Error> {
    http::send(&http::Request {
        method: method.into(),
        url: url.into(),
        headers: headers(),
        body: Vec::new(),
        timeout: None,
        follow_redirects: true,
    })
}

fn say(text: &str) {
    log::write(log::Level::Info, text);
}

fn failure(message: &str) -> Error {
    Error {
        kind: ErrorKind::Failed,
        message: message.into(),
        hint: None,
    }
}

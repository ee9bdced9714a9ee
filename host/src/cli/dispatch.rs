//! Runs one command to its end or to a signal, and turns its result into output and an exit code.

use std::ffi::OsString;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::command::{Cli, Format};
use super::{Context, Reply, argv};
use crate::terminal::{self, Reporter};
use diagnostics::{Error, code};
use release::interrupted;

/// A signal so soon after the first is a duplicate: `timeout` signals the process and then its
/// group, and wrappers pass on a Ctrl-C that the terminal has already delivered.
const DUPLICATE_WINDOW: Duration = Duration::from_millis(100);
const HANGUP: u8 = 1;

/// Runs the program, and returns its exit code.
pub fn main(args: Vec<OsString>) -> u8 {
    let (mut definition, typed) = (Cli::command(), args.len());
    let args = argv::normalise(args, &definition);
    let parsed = argv::refuse_synonym(&args, &definition)
        .and_then(|()| definition.try_get_matches_from_mut(&args))
        .and_then(|matches| {
            if args.len() > typed {
                argv::refuse_late_command(&matches, &definition)?;
            }
            let (cli, command) = (Cli::from_arg_matches(&matches)?, name(&matches));
            Ok((Cli { matches, ..cli }, command))
        });
    let (cli, command) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return refuse(&error, &args),
    };
    let global = &cli.global;
    let reporter = Reporter::new(terminal::OutputOptions {
        quiet: global.quiet,
        debug: global.debug,
        json: global.output == Format::Json,
        show_secrets: global.show_secrets,
    });
    let cx = Context {
        events: reporter.events(),
        show: Box::new(reporter.sink()),
        env: std::env::vars_os().collect(),
        cancel: CancellationToken::new(),
        cache_dir: global.cache_dir(),
        colour: reporter.colour(),
        format: global.output,
    };
    let reply = execute(cli, &cx).unwrap_or_else(|error| {
        let message = format!("cannot start: {error}");
        Reply::failed(Error::new(code::run::INTERNAL, message))
    });
    reporter.finish(&command, reply)
}

/// `apply`, or `plugin build`.
fn name(matches: &clap::ArgMatches) -> String {
    let words = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    words.map(|(word, _)| word).collect::<Vec<_>>().join(" ")
}

/// Prints help, the version, or what is wrong with the command line.
fn refuse(error: &clap::Error, args: &[OsString]) -> u8 {
    if !error.use_stderr() || !argv::asks_for_json(args) {
        let _ = error.print();
        return if error.use_stderr() { 2 } else { 0 };
    }
    let text = error.render().to_string();
    let mut lines = text
        .trim_start_matches("error: ")
        .lines()
        .take_while(|line| !line.is_empty());
    let usage = Error::new(code::run::USAGE, lines.next().unwrap_or_default())
        .details(lines)
        .hint("see --help");
    let reporter = Reporter::new(terminal::OutputOptions {
        json: true,
        ..terminal::OutputOptions::default()
    });
    reporter.finish("", Reply::failed(usage))
}

/// Each watch takes a descriptor, and the soft limit is often low. Go programs such as Helm raise it too.
fn raise_open_file_limit() {
    // The most that macOS grants, whatever its hard limit says.
    const ENOUGH: u64 = 10_240;
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(ENOUGH).min(ENOUGH);
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, limit);
}

fn execute(cli: Cli, cx: &Context) -> std::io::Result<Reply> {
    raise_open_file_limit();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()?;
    let reply = runtime.block_on(until_signalled(cli, cx));
    // Drops what still runs, which stops Helm and removes temporary folders, but does not wait
    // for a thread that is stuck reading.
    runtime.shutdown_timeout(Duration::from_millis(200));
    reply
}

async fn until_signalled(cli: Cli, cx: &Context) -> std::io::Result<Reply> {
    let mut signals = Signals::listen()?;
    let winds_down = cli.command.changes_the_cluster();
    let mut work = Box::pin(async { cli.run(cx).await.unwrap_or_else(Reply::failed) });
    let number = tokio::select! {
        reply = &mut work => return Ok(reply),
        number = signals.next() => number,
    };
    cx.cancel.cancel();
    let mut reply = Reply::default();
    if winds_down {
        let second = async {
            let until = Instant::now() + DUPLICATE_WINDOW;
            while timeout_at(until, signals.next()).await.is_ok() {}
            cx.events
                .info("stopping; a second signal ends the run at once");
            // SIGHUP from a closing terminal does not count as a second signal.
            while signals.next().await == HANGUP {}
        };
        tokio::select! {
            ended = work => reply = ended,
            () = second => {}
        }
    }
    if reply.errors.is_empty() {
        reply.errors.push(interrupted());
    }
    Ok(Reply {
        exit: Some(128 + number),
        ..reply
    })
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Option<Signal>,
}

impl Signals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: hangup_is_fatal()
                .then(|| signal(SignalKind::hangup()))
                .transpose()?,
        })
    }

    /// The number of the next one.
    async fn next(&mut self) -> u8 {
        let hangup = self.hangup.as_mut();
        tokio::select! {
            _ = self.interrupt.recv() => 2,
            _ = self.terminate.recv() => 15,
            Some(()) = async { hangup?.recv().await } => HANGUP,
        }
    }
}

/// Whether SIGHUP would end the process. Under `nohup` it is ignored, and a handler would undo that.
/// False where there is no `/proc` to ask.
fn hangup_is_fatal() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored
        .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 == 0)
}

//! The parser's events. A long text is parsed on a second thread, while this one builds the tree.

use std::sync::mpsc::sync_channel;
use std::thread;

use granit_parser::{Event, Marker, Parser, ScanError};

/// A shorter text is parsed before a thread would have paid off.
const LONG: usize = 64 << 10;
const BATCH: usize = 512;
/// How far the parser may run ahead, so that a limit on the tree also limits its work.
const BATCHES_AHEAD: usize = 32;

/// An event and where it starts.
pub(super) type Token<'a> = Result<(Event<'a>, Marker), ScanError>;

/// Hands `consume` the events of `text`, which end with the stream or with the first error.
pub(super) fn with_tokens<'a, T>(
    text: &'a str,
    consume: impl FnOnce(&mut dyn Iterator<Item = Token<'a>>) -> T,
) -> T {
    if text.len() < LONG {
        return consume(&mut parse(text));
    }
    thread::scope(|scope| {
        let (sender, receiver) = sync_channel::<Vec<Token>>(BATCHES_AHEAD);
        let produce = move || {
            let mut tokens = parse(text);
            loop {
                let mut batch = Vec::with_capacity(BATCH);
                batch.extend(tokens.by_ref().take(BATCH));
                if batch.is_empty() || sender.send(batch).is_err() {
                    return;
                }
            }
        };
        match thread::Builder::new().spawn_scoped(scope, produce) {
            Ok(_) => consume(&mut receiver.into_iter().flatten()),
            Err(_) => consume(&mut parse(text)),
        }
    })
}

fn parse(text: &str) -> impl Iterator<Item = Token<'_>> {
    let options = granit_parser::options! {
        emit_comments: false,
        block_scalar_eof_without_line_feed: true,
    };
    let mut parser = Parser::new_from_str_with_options(text, options);
    let mut has_failed = false;
    std::iter::from_fn(move || {
        if has_failed {
            return None;
        }
        let token = parser.next_event()?;
        has_failed = token.is_err();
        Some(token.map(|(event, span)| (event, span.start)))
    })
}

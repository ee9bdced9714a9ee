//! Text to trees: anchors, merge keys, tags and duplicate keys.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine as _;
use granit_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput, Tag};

use super::budget::Weight;
use super::errors::{self, TEMPLATE_HINT, syntax};
use super::fix::{Fix, fix};
use super::{Budget, Dialect, Entry, Node, NodeStyle};
use diagnostics::{Error, Location, Result, code};

/// An anchor takes several times the memory of a node.
const MAX_ANCHORS: usize = 50_000;

/// What a file holds.
#[derive(Default)]
pub struct Stream {
    /// The documents that are not empty.
    pub documents: Vec<Node>,
    /// A warning for each key that replaced an earlier one.
    pub duplicates: Vec<Error>,
    /// The first top-level key that is given again, as when a `---` is missing.
    pub repeated_top_key: Option<Node>,
}

/// Reads every document of `text`, charging what they expand to against `budget`.
pub fn read(text: &str, file: &str, dialect: Dialect, budget: &mut Budget) -> Result<Stream> {
    let mut stream = Stream::default();
    // How many bytes may be read again after fixes. What Helm has deployed must stay readable.
    let mut allowance: usize = match dialect {
        Dialect::Armada => 4 << 20,
        Dialect::Helm => 128 << 20,
    };
    for (lines_before, part) in split(text) {
        let mut part = Cow::Borrowed(part);
        // In YAML 1.1, U+0085 ends a line.
        if dialect == Dialect::Helm && part.contains('\u{85}') {
            part = part.replace('\u{85}', "\n").into();
        }
        let (unspent, documents) = (budget.clone(), stream.documents.len());
        loop {
            let options = granit_parser::options! {
                emit_comments: false,
                block_scalar_eof_without_line_feed: true,
            };
            let mut reader = TreeReader {
                parser: Parser::new_from_str_with_options(&part, options),
                text: &part,
                file: file.into(),
                lines_before,
                dialect,
                budget,
                anchors: HashMap::new(),
                deepest: 0,
                stream: &mut stream,
                fix: None,
            };
            let (Err(error), fix) = (reader.documents(), { reader }.fix) else {
                break;
            };
            let Some((range, with)) = fix.filter(|_| allowance > 0) else {
                return Err(error);
            };
            // Moving the rest of the text costs far less than parsing, but not nothing.
            allowance = allowance.saturating_sub(range.start + part.len() / 64 + 64);
            part.to_mut().replace_range(range, &with);
            *budget = unspent.clone();
            stream.documents.truncate(documents);
        }
    }
    Ok(stream)
}

/// Cuts `text` before each `---` and its directives. Each part comes with the lines before it.
fn split(text: &str) -> Vec<(usize, &str)> {
    let mut parts = Vec::new();
    let (mut start, mut lines_before, mut offset, mut in_directives) = (0, 0, 0, false);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        let is_directive = line.starts_with("%YAML ") || line.starts_with("%TAG ");
        let rest = line.strip_prefix("---");
        if is_directive || rest.is_some_and(|rest| rest.starts_with([' ', '\t', '\r', '\n'])) {
            if !in_directives {
                parts.push((lines_before, &text[start..offset]));
                (start, lines_before) = (offset, number);
            }
            in_directives = is_directive;
        }
        offset += line.len();
    }
    parts.push((lines_before, &text[start..]));
    parts
}

struct Anchored {
    node: Node,
    weight: Weight,
    height: usize,
}

struct TreeReader<'a, 'text> {
    parser: Parser<'text, StrInput<'text>>,
    text: &'text str,
    file: Arc<str>,
    /// How many of the file's lines come before `text`.
    lines_before: usize,
    dialect: Dialect,
    budget: &'a mut Budget,
    anchors: HashMap<usize, Anchored>,
    /// The greatest depth reached within the node being read, aliases included.
    deepest: usize,
    stream: &'a mut Stream,
    /// What would get past the parser's error.
    fix: Option<Fix>,
}

impl<'text> TreeReader<'_, 'text> {
    fn documents(&mut self) -> Result<()> {
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(()),
                (Event::DocumentStart(..), _) => {
                    self.anchors.clear();
                    let document = self.node(0)?;
                    self.stream
                        .documents
                        .extend(document.filter(|node| !node.is_null()));
                    // Helm splits at `---` (`pkg/releaseutil/manifest.go`), and go-yaml's
                    // `Unmarshal` reads one value of each part and ignores what follows it.
                    if self.dialect == Dialect::Helm {
                        return Ok(());
                    }
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'text>, Marker)> {
        match self.parser.next_event() {
            Some(Ok((Event::Scalar(text, ScalarStyle::Plain, anchor, tag), span))) => {
                let text = self.plain(text, &span)?;
                Ok((
                    Event::Scalar(text, ScalarStyle::Plain, anchor, tag),
                    span.start,
                ))
            }
            Some(Ok((event, span))) => Ok((event, span.start)),
            Some(Err(error)) => {
                self.fix = fix(self.text, &error, self.dialect);
                Err(errors::explain(
                    self.text,
                    &error,
                    &self.locate(error.marker()),
                ))
            }
            None => Ok((Event::StreamEnd, Marker::new(0, 0, 0))),
        }
    }

    /// An unquoted scalar's text, empty if nothing was written. Refuses one that begins a line with
    /// a space that looks like indentation, but to YAML is a letter.
    fn plain(&mut self, text: Cow<'text, str>, span: &Span) -> Result<Cow<'text, str>> {
        let (start, end) = (span.start.byte_offset(), span.end.byte_offset());
        let (start, end) = (start.unwrap_or(0), end.unwrap_or(0));
        let typed = self.text.get(start..end).unwrap_or_default();
        if text == "~" && typed != "~" {
            return Ok("".into());
        }
        // To go-yaml, `[host:, b]` holds the text `host:`; to the standard, a mapping.
        if self.dialect == Dialect::Helm
            && let Some([b':', b',' | b']' | b'}', ..]) = self.text.as_bytes().get(end..)
        {
            self.fix = Some((start..end + 1, format!("'{}:'", typed.replace('\'', "''"))));
            return Err(syntax(
                "a colon ends this unquoted value",
                &self.locate(&span.start),
            ));
        }
        let is_odd_space = |c: char| c.is_whitespace() && !c.is_ascii();
        if self.dialect == Dialect::Helm || !text.contains(is_odd_space) {
            return Ok(text);
        }
        let before = self
            .text
            .get(..start)
            .unwrap_or_default()
            .trim_end_matches([' ', '-']);
        let starts_line = before.is_empty() || before.ends_with(['\n', '\r']);
        let mut lines = typed.lines().zip(0..).skip(usize::from(!starts_line));
        let Some((_, below)) =
            lines.find(|(line, _)| line.trim_start_matches(' ').starts_with(is_odd_space))
        else {
            return Ok(text);
        };
        let mut at = self.locate(&span.start);
        (at.line, at.column) = (at.line + below, 0);
        Err(syntax("this line is indented with no-break spaces", &at)
            .hint("text from a web page or a chat may have them: indent with ordinary spaces"))
    }

    /// The next node, or `None` at the end of the enclosing collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node>> {
        let (event, start) = self.next()?;
        let at = self.locate(&start);
        if let Event::Alias(id) = event {
            return self.alias(id, depth, &at).map(Some);
        }
        if !event.is_node() {
            return Ok(None);
        }
        let before = self.budget.spent();
        let outer_deepest = std::mem::replace(&mut self.deepest, depth);
        let bytes = event.scalar().map_or(0, |(text, _)| text.len());
        self.budget.spend(Weight::one(bytes), depth, &at)?;
        let tag = event.tag().map(|tag| self.tag_name(tag, &at)).transpose()?;
        let node = match &event {
            Event::Scalar(text, style, ..) => scalar(text, *style, tag.as_deref(), &at)?,
            Event::SequenceStart(..) => self.list(depth, tag.as_deref(), &at)?,
            _ => self.mapping(depth, &at)?,
        };
        if let Some(id) = event.anchor_id() {
            let anchored = Anchored {
                node: node.clone(),
                weight: self.budget.spent_since(before),
                height: self.deepest - depth,
            };
            self.anchors.insert(id, anchored);
            if self.anchors.len() > MAX_ANCHORS {
                let message = format!("this document has more than {MAX_ANCHORS} anchors");
                return Err(Error::new(code::manifest::LIMIT, message)
                    .at(&at)
                    .hint("split the document"));
            }
        }
        self.deepest = self.deepest.max(outer_deepest);
        Ok(Some(node))
    }

    fn alias(&mut self, id: usize, depth: usize, at: &Location) -> Result<Node> {
        let Some(anchored) = self.anchors.get(&id) else {
            return Err(syntax(
                "this alias is inside the value that it refers to",
                at,
            ));
        };
        self.deepest = self.deepest.max(depth + anchored.height);
        self.budget
            .spend(anchored.weight, depth + anchored.height, at)?;
        Ok(anchored.node.clone())
    }

    fn list(&mut self, depth: usize, tag: Option<&str>, at: &Location) -> Result<Node> {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth + 1)? {
            items.push(match (tag, item.mapping()) {
                (Some("omap" | "pairs"), Some(pair)) => Node::list(
                    pair.entries()
                        .iter()
                        .flat_map(|pair| [pair.key.clone(), pair.value.clone()]),
                    &item.at,
                ),
                _ => item,
            });
        }
        Ok(Node::list(items, at))
    }

    fn mapping(&mut self, depth: usize, at: &Location) -> Result<Node> {
        let (mut own, mut merged) = (Vec::new(), Vec::new());
        while let Some(key) = self.node(depth + 1)? {
            if key.text().is_none() {
                return Err(
                    syntax("a list or a mapping cannot be a key", &key.at).hint(TEMPLATE_HINT)
                );
            }
            let Some(mut value) = self.node(depth + 1)? else {
                break;
            };
            if key.text() == Some("<<") && key.style() == Some(NodeStyle::Plain) {
                merge_sources(&value, &mut merged)?;
                continue;
            }
            // The parser places an absent value at the next token, often lines away.
            if value.is_null() {
                value.at = key.at.clone();
            }
            own.push(Entry { key, value });
        }
        self.note_duplicates(&mut own, depth);
        Ok(Node::map(merged.into_iter().chain(own), at))
    }

    fn note_duplicates(&mut self, entries: &mut [Entry], depth: usize) {
        /// More would only bury the first ones.
        const MAX_WARNINGS: usize = 100;

        entries.sort_by(|a, b| a.name().cmp(b.name()));
        for [first, second] in entries.array_windows() {
            if first.name() == second.name() && depth == 0 {
                let top_key = &mut self.stream.repeated_top_key;
                if top_key
                    .as_ref()
                    .is_none_or(|known| second.key.at < known.at)
                {
                    *top_key = Some(second.key.clone());
                }
            }
            if first.name() == second.name() && self.stream.duplicates.len() < MAX_WARNINGS {
                let message = format!(
                    "key `{}` is given again, which discards the one on line {}",
                    second.name(),
                    first.key.at.line
                );
                let hint =
                    "merge the two, or put `---` between them if they belong to two documents";
                self.stream.duplicates.push(
                    Error::new(code::manifest::SHADOWED, message)
                        .at(&second.key.at)
                        .hint(hint),
                );
            }
        }
    }

    /// A standard tag's short name. Helm reads a scalar with any other as text; Armada refused it.
    fn tag_name(&self, tag: &Tag, at: &Location) -> Result<String> {
        const STANDARD: &str =
            "binary bool float int map merge null omap pairs seq set str timestamp";
        match tag.suffix_in_namespace("tag:yaml.org,2002:") {
            Some(name) if STANDARD.split(' ').any(|known| known == name) => Ok(name.into_owned()),
            _ if self.dialect == Dialect::Helm || tag.original() == "!" => Ok("str".into()),
            // The tag is not shown: it is most often the start of an unquoted password.
            _ => Err(syntax(
                "this value starts with a YAML tag that has no meaning here",
                at,
            )
            .hint("quote a value that starts with `!`")),
        }
    }

    fn locate(&self, marker: &Marker) -> Location {
        Location {
            file: self.file.clone(),
            line: u32::try_from(self.lines_before + marker.line()).unwrap_or(0),
            column: u32::try_from(marker.col() + 1).unwrap_or(0),
        }
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&str>, at: &Location) -> Result<Node> {
    let style = match tag {
        Some("binary") => {
            let encoded: String = text.split_whitespace().collect();
            let bytes = base64::engine::general_purpose::STANDARD
                .decode(encoded)
                .map_err(|_| syntax("a `!!binary` value is not base64", at))?;
            return Ok(Node::scalar(
                &String::from_utf8_lossy(&bytes),
                NodeStyle::Text,
                at,
            ));
        }
        Some("bool" | "float" | "int" | "merge" | "null") => NodeStyle::Plain,
        None if style == ScalarStyle::Plain => NodeStyle::Plain,
        _ => NodeStyle::Text,
    };
    Ok(Node::scalar(text, style, at))
}

/// Adds what `<<` brings in, weakest first: of several sources, the earlier wins.
fn merge_sources(value: &Node, merged: &mut Vec<Entry>) -> Result<()> {
    for source in value
        .items()
        .unwrap_or(std::slice::from_ref(value))
        .iter()
        .rev()
    {
        let Some(map) = source.mapping() else {
            return Err(syntax(
                "`<<` takes a mapping, or a list of mappings",
                &source.at,
            ));
        };
        merged.extend(map.entries().iter().cloned());
    }
    Ok(())
}

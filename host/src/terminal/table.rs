//! Aligned columns.

use console::measure_text_width;

use super::style::Style;

const GAP: usize = 2;

/// A table whose empty columns are left out.
pub(super) struct Table<const N: usize> {
    rows: Vec<[(Style, String); N]>,
}

/// An unstyled cell.
pub(super) fn plain(text: impl ToString) -> (Style, String) {
    (Style::Plain, text.to_string())
}

/// A cell that is empty if there is no value.
pub(super) fn optional(value: Option<impl ToString>) -> (Style, String) {
    value.map_or(plain(""), plain)
}

impl<const N: usize> Table<N> {
    pub fn new(headings: [&str; N]) -> Self {
        Self {
            rows: vec![headings.map(|heading| (Style::Bold, heading.to_owned()))],
        }
    }

    pub fn row(&mut self, cells: [(Style, String); N]) {
        self.rows
            .push(cells.map(|(style, text)| (style, text.replace(['\n', '\t'], " "))));
    }

    /// Empties the columns with these headings, first to last, until no line is wider than `room`.
    pub fn fit(&mut self, room: usize, expendable: &[&str]) {
        for heading in expendable {
            let width: usize = self.columns().iter().map(|(_, width)| width + GAP).sum();
            let column = self.rows[0].iter().position(|(_, text)| text == heading);
            if let Some(column) = column.filter(|_| width > room + GAP) {
                self.rows.iter_mut().for_each(|row| row[column].1.clear());
            }
        }
    }

    /// The columns in use, each with its width.
    fn columns(&self) -> Vec<(usize, usize)> {
        (0..N)
            .filter_map(|column| {
                let widths = self
                    .rows
                    .iter()
                    .map(|row| measure_text_width(&row[column].1));
                let used = widths.clone().skip(1).any(|width| width > 0);
                Some((column, widths.max().filter(|_| used)?))
            })
            .collect()
    }

    /// Nothing at all, if there are no rows.
    pub fn render(&self, colour: bool) -> String {
        let columns = self.columns();
        let mut text = String::new();
        for row in self.rows.iter().filter(|_| !columns.is_empty()) {
            for &(column, width) in &columns {
                let (style, cell) = &row[column];
                text.push_str(&style.on(cell, colour));
                text.push_str(&" ".repeat(width + GAP - measure_text_width(cell)));
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }
}

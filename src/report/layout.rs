//! Lays text out for a terminal. All text passes through here, and leaves it escaped.

use anstyle::Style;
use comfy_table::{ContentArrangement, Table, presets};

use crate::model::text::printable;

const WIDTH: usize = 80;

#[derive(Default)]
pub struct Page(pub String);

impl Page {
    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// A line that is never broken, so that it can be searched for or pasted.
    pub fn line(&mut self, indent: usize, text: impl AsRef<str>) {
        self.0.extend([&" ".repeat(indent), printable(text.as_ref()).trim_end(), "\n"]);
    }

    pub fn marked(&mut self, style: Style, mark: &str, text: impl AsRef<str>) {
        self.0 += &format!("{style}{mark}{style:#}");
        self.line(0, text);
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.marked(Style::new().bold(), text, "");
    }

    pub fn paragraph(&mut self, indent: usize, text: impl AsRef<str>) {
        let mut line = String::new();
        for word in text.as_ref().split(' ') {
            if !line.is_empty() && indent + line.len() + word.len() > WIDTH {
                self.line(indent, std::mem::take(&mut line));
            }
            line.extend([word, " "]);
        }
        self.line(indent, line);
    }

    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Disabled)
            .set_header(header);
        table.add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
        table.lines().for_each(|line| self.line(1, line));
    }
}

//! The form that every result of the study takes.

use std::fmt;

use serde::Serialize;

/// A table of results, which displays as Markdown.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Table {
    pub title: String,
    /// What was measured, and on how many runs.
    pub note: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with no rows yet.
    pub fn new(title: impl ToString, note: impl ToString, columns: impl IntoIterator<Item: ToString>) -> Self {
        let columns = columns.into_iter().map(|column| column.to_string()).collect();
        Self { title: title.to_string(), note: note.to_string(), columns, rows: Vec::new() }
    }

    /// Adds a row of a label and its values.
    pub fn push(&mut self, label: impl ToString, values: impl IntoIterator<Item = String>) {
        self.rows.push(std::iter::once(label.to_string()).chain(values).collect());
    }
}

impl fmt::Display for Table {
    /// Pads the cells, so that the Markdown also reads well in a terminal.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### {}\n\n{}\n", self.title, self.note)?;
        let width = |column: usize| {
            let cells = self.rows.iter().chain([&self.columns]).filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).fold(3, usize::max)
        };
        let widths: Vec<usize> = (0..self.columns.len()).map(width).collect();
        let rule = |(column, &width)| if column == 0 { "-".repeat(width) } else { format!("{:->width$}", ":") };
        let rules = widths.iter().enumerate().map(rule).collect();
        for row in [&self.columns, &rules].into_iter().chain(&self.rows) {
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                if column == 0 { write!(f, "| {cell:width$} |")? } else { write!(f, " {cell:>width$} |")? }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_displays_as_aligned_markdown() {
        let mut table = Table::new("Size", "Ten runs.", ["Model", "G"]);
        table.push("t4", ["5.0%".to_owned()]);
        assert_eq!(
            table.to_string(),
            "### Size\n\nTen runs.\n\n| Model |    G |\n| ----- | ---: |\n| t4    | 5.0% |\n"
        );
    }
}

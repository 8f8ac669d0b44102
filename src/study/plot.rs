//! A table of percentages as a line chart.

use maud::html;

use super::Table;

const COLOURS: [&str; 6] = ["#1757c2", "#c8232c", "#1c7c45", "#a85f00", "#6a35b8", "#0b8a8f"];

impl Table {
    /// SVG, if the rows are labelled by numbers and the cells begin with percentages.
    pub fn plot(&self) -> Option<String> {
        let percentage = |cell: &String| cell.split_once('%')?.0.parse::<f64>().ok();
        let numbers = |row: &Vec<String>| {
            row[0].parse::<f64>().ok().and(row[1..].iter().map(percentage).collect::<Option<Vec<_>>>())
        };
        let rows: Vec<Vec<f64>> = self.rows.iter().map(numbers).collect::<Option<_>>()?;
        let low = (rows.iter().flatten().copied().fold(100.0, f64::min) / 20.0).floor() * 20.0;
        let x = |row: usize| 50 + 400 * row / (rows.len() - 1).max(1);
        let y = |value: f64| (250.0 - 210.0 * (value - low) / (100.0 - low)).round();
        let chart = html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 295" font-family="sans-serif" font-size="12" {
                rect width="700" height="295" fill="#fff" {}
                text x="50" y="22" font-size="15" font-weight="bold" { (self.title) }
                @for value in (0..=4).map(|step| low + (100.0 - low) * f64::from(step) / 4.0) {
                    path d={ "M50 " (y(value)) "H450" } stroke="#e1e6ed" {}
                    text x="44" y=(y(value) + 4.0) text-anchor="end" { (value) "%" }
                }
                @for (index, row) in self.rows.iter().enumerate() { text x=(x(index)) y="268" text-anchor="middle" { (row[0]) } }
                text x="250" y="287" text-anchor="middle" { (self.columns[0]) }
                @for (column, (name, colour)) in self.columns[1..].iter().zip(COLOURS).enumerate() {
                    @let points: Vec<_> = rows.iter().enumerate().map(|(index, row)| format!("{},{}", x(index), y(row[column]))).collect();
                    polyline points=(points.join(" ")) fill="none" stroke=(colour) stroke-width="2" {}
                    text x="470" y=(50 + 20 * column) fill=(colour) { (name) }
                }
            }
        };
        Some(chart.into_string() + "\n")
    }
}

//! The market data beside the checkout, as series of losses. `benches/forecast` shares this file.

use std::{collections::HashMap, fs::File, path::Path};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use tailwatch::stats::{forecast::Marks, shape::DailyShape};

#[derive(Clone, Default)]
pub struct Series {
    pub name: String,
    pub times: Vec<String>,
    pub losses: Vec<f64>,
    /// Empty, or one for each loss.
    pub marks: Vec<Marks>,
}

/// The log losses of each column of a gzipped table of prices. Its first column is the time.
pub fn read(file: &Path) -> Vec<Series> {
    let mut table = csv::Reader::from_reader(flate2::read::GzDecoder::new(File::open(file).unwrap()));
    let names = table.headers().unwrap().clone();
    let rows: Vec<csv::StringRecord> = table.records().map(Result::unwrap).collect();
    let column = |(index, name): (usize, &str)| {
        let prices: Vec<(&str, f64)> =
            rows.iter().filter_map(|row| Some((&row[0], row[index].parse().ok()?))).collect();
        let losses = prices.windows(2).map(|pair| (pair[1].0.to_owned(), (pair[0].1 / pair[1].1).ln()));
        let (times, losses) = losses.unzip();
        Series { name: name.to_owned(), times, losses, marks: Vec::new() }
    };
    names.iter().enumerate().skip(1).map(column).collect()
}

/// Every daily series that the peer was fitted to, in the order of `peer.txt`, with the peer's mean FZ0 at 0.975.
pub fn with_peer(folder: &Path) -> Vec<(Series, f64)> {
    let mut files: HashMap<String, Vec<Series>> = HashMap::new();
    let mut peer = csv::Reader::from_path(folder.join("peer.txt")).unwrap();
    let find = |row: csv::Result<csv::StringRecord>| {
        let row = row.unwrap();
        let (file, name) = row[0].split_once('/').unwrap();
        let columns = files.entry(file.to_owned()).or_insert_with(|| read(&folder.join(file)));
        (columns.iter().find(|series| series.name == name).unwrap().clone(), row[1].parse().unwrap())
    };
    peer.records().map(find).collect()
}

impl Series {
    /// Hourly losses as days with marks. A day ends at 17:00 in New York.
    pub fn by_day(&self) -> Self {
        let (zone, mut days) = (TimeZone::get("America/New_York").unwrap(), Self::default());
        for (time, &loss) in self.timestamps().zip(&self.losses) {
            let date = zone.to_datetime(time + SignedDuration::from_hours(7)).date().to_string();
            if days.times.last() != Some(&date) {
                days.times.push(date);
                days.losses.push(0.0);
                days.marks.push(Marks::default());
            }
            *days.losses.last_mut().unwrap() += loss;
            days.marks.last_mut().unwrap().add(loss);
        }
        Self { name: self.name.clone(), ..days }
    }

    /// The losses of a short position.
    pub fn short(&self) -> Self {
        Self { losses: self.losses.iter().map(|loss| -loss).collect(), ..self.clone() }
    }

    /// The factor of each intraday loss's time of day, as the engine learns it.
    pub fn factors(&self) -> Vec<f64> {
        let mut shape = DailyShape::new(self.timestamps().next().unwrap().as_second());
        self.timestamps().zip(&self.losses).map(|(time, &loss)| shape.observe(time.as_second(), loss)).collect()
    }

    fn timestamps(&self) -> impl Iterator<Item = Timestamp> {
        self.times.iter().map(|time| time.parse().unwrap())
    }
}

//! The chart of losses, VaR and ES, with the CUSUM below it, as SVG.

use std::fmt::Write;

use maud::{Markup, html};

use crate::{
    engine::{Detail, Event},
    publish::{
        chart::Point,
        findings::Regime,
        view::SeriesView,
        words::{self, moment},
    },
    stats::detector::Direction,
    time::{Span, Time},
};

const WIDTH: f64 = 900.0;
const LEFT: f64 = 66.0;
const RIGHT: f64 = WIDTH - 10.0;
const MAIN: (f64, f64) = (18.0, 290.0);
const CUSUM: (f64, f64) = (312.0, 384.0);
const HEIGHT: f64 = 408.0;
/// The lower panel runs up to this ratio.
const HIGHEST_RATIO: f64 = 1.25;
const READOUTS: usize = 128;

struct Frame<'a> {
    points: &'a [Point],
    low: f64,
    high: f64,
}

impl<'a> Frame<'a> {
    fn new(points: &'a [Point], limit: Option<f64>) -> Self {
        let tops = points.iter().flat_map(|point| [Some(point.worst_loss.into()), point.band.map(|band| band.upper)]);
        let high = tops.flatten().chain(limit).fold(0.0, f64::max);
        let low = points.iter().map(|point| f64::from(point.least_loss)).fold(0.0, f64::min);
        // Gains are only context, so they may take no more than a third of the height.
        let low = if high > 0.0 { low.max(-high / 2.0) } else { low };
        Self { points, low, high: if high > low { high + 0.04 * (high - low) } else { 1.0 } }
    }

    fn step(&self) -> f64 {
        (RIGHT - LEFT) / self.points.len() as f64
    }

    fn x(&self, index: usize) -> f64 {
        round(LEFT + (index as f64 + 0.5) * self.step())
    }

    fn x_at(&self, time: Time) -> f64 {
        self.x(self.points.partition_point(|point| point.time < time).min(self.points.len() - 1))
    }

    fn y(&self, value: f64) -> f64 {
        within(MAIN, (value - self.low) / (self.high - self.low))
    }

    /// The coordinates of the points that have a height.
    fn trace(&self, height: impl Fn(&Point) -> Option<f64>) -> Vec<String> {
        let vertex = |(index, point)| Some(format!("{},{}", self.x(index), height(point)?));
        self.points.iter().enumerate().filter_map(vertex).collect()
    }

    /// A stroke for each point, from zero to its `value`.
    fn strokes(&self, value: impl Fn(&Point) -> Option<f32>) -> String {
        let ends = self
            .points
            .iter()
            .enumerate()
            .filter_map(|(index, point)| Some((self.x(index), self.y(value(point)?.into()))));
        ends.fold(String::new(), |mut path, (x, y)| {
            _ = write!(path, "M{x} {}V{y}", self.y(0.0));
            path
        })
    }

    /// Round values: multiples of 1, 2 or 5 times a power of ten.
    fn ticks(&self) -> impl Iterator<Item = f64> {
        let rough = (self.high - self.low) / 9.0;
        let power = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= rough).unwrap_or(10.0 * power);
        ((self.low / step).ceil() as i32..=(self.high / step).floor() as i32).map(move |tick| f64::from(tick) * step)
    }

    fn time_label(&self, index: usize) -> String {
        let span = self.points[self.points.len() - 1].time - self.points[0].time;
        let format = match span {
            _ if span > Span::DAY.times(1500) => "%Y-%m",
            _ if span > Span::DAY.times(7) => "%Y-%m-%d",
            _ if span > Span::HOUR.times(12) => "%m-%d %H:%M",
            _ => "%H:%M:%S",
        };
        self.points[index].time.timestamp().strftime(format).to_string()
    }
}

fn within((top, bottom): (f64, f64), share: f64) -> f64 {
    round(bottom - share.clamp(0.0, 1.0) * (bottom - top))
}

fn round(coordinate: f64) -> f64 {
    (10.0 * coordinate).round() / 10.0
}

pub fn plot(view: &SeriesView, points: &[Point], events: &[&Event], regimes: &[Regime]) -> Markup {
    let limit = view.limits.iter().find(|limit| limit.utilization > 0.3);
    let frame = Frame::new(points, limit.map(|limit| limit.limit));
    let mut band = frame.trace(|point| Some(frame.y(point.band?.upper)));
    band.extend(frame.trace(|point| Some(frame.y(point.band?.lower))).into_iter().rev());
    let is_exception = |point: &Point| point.risk.is_some_and(|risk| f64::from(point.worst_loss) > risk.var);
    let cusum = frame.trace(|point| point.risk.map(|_| within(CUSUM, f64::from(point.cusum_ratio) / HIGHEST_RATIO)));
    let threshold = within(CUSUM, 1.0 / HIGHEST_RATIO);
    html! {
        svg.plot viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label="Losses, VaR and ES with its band, and the CUSUM below" {
            (axes(&frame, view))
            polygon.band points=(band.join(" ")) {}
            g stroke-width=(round((0.62 * frame.step()).clamp(0.8, 8.0))) {
                path.gain d=(frame.strokes(|point| (point.least_loss < 0.0).then_some(point.least_loss))) {}
                path.loss d=(frame.strokes(|point| (point.worst_loss > 0.0 && !is_exception(point)).then_some(point.worst_loss))) {}
                path.exception d=(frame.strokes(|point| is_exception(point).then_some(point.worst_loss))) {}
            }
            polyline.var points=(frame.trace(|point| Some(frame.y(point.risk?.var))).join(" ")) {}
            polyline.es points=(frame.trace(|point| Some(frame.y(point.risk?.es))).join(" ")) {}
            @if let Some(limit) = limit {
                path.limit d={ "M" (LEFT) " " (frame.y(limit.limit)) "H" (RIGHT) } {}
                text.alarming x=(LEFT + 4.0) y=(frame.y(limit.limit) - 4.0) { (words::measure(limit.measure)) " limit" }
            }
            @for regime in regimes {
                @let (left, right, top) = (frame.x_at(regime.from), frame.x_at(regime.to), frame.y(regime.upper));
                rect.regime x=(left) y=(top) width=(round(right - left)) height=(round(frame.y(regime.lower) - top)) {}
                path.regime d={ "M" (left) " " (frame.y(regime.value)) "H" (right) } {}
            }
            polyline.cusum points=(cusum.join(" ")) {}
            path.limit d={ "M" (LEFT) " " (threshold) "H" (RIGHT) } {}
            text.tick x=(LEFT - 6.0) y=(threshold + 4.0) { "threshold" }
            text.tick x=(LEFT - 6.0) y=(CUSUM.1 - 14.0) { "CUSUM" }
            @for event in events.iter().filter(|event| event.time >= points[0].time) { (mark(&frame, event)) }
            (readouts(&frame, view))
        }
        p.legend {
            span.es { "ES and its band" } span.var { "VaR" } span.loss { "Loss" } span.exception { "Loss beyond VaR" }
            span.change { "Change to alarm" } @if !regimes.is_empty() { span.regime { "Regime and its band" } }
        }
    }
}

fn axes(frame: &Frame<'_>, view: &SeriesView) -> Markup {
    let len = frame.points.len();
    html! {
        @for tick in frame.ticks() {
            path.grid d={ "M" (LEFT) " " (frame.y(tick)) "H" (RIGHT) } {}
            text.tick x=(LEFT - 6.0) y=(frame.y(tick) + 4.0) { (view.unit.show(tick)) }
        }
        path.grid d={ "M" (LEFT) " " (CUSUM.1) "H" (RIGHT) } {}
        @for index in (len / 12..len).step_by(len.div_ceil(6)) {
            text.time x=(frame.x(index)) y=(HEIGHT - 6.0) { (frame.time_label(index)) }
        }
    }
}

fn mark(frame: &Frame<'_>, event: &Event) -> Markup {
    let x = frame.x_at(event.time);
    html! {
        @match &event.detail {
            Detail::EsBreak(found) => {
                @let began = frame.x_at(found.change_time);
                g.(if found.direction == Direction::Up { "rise" } else { "fall" }) {
                    rect x=(began) y=(MAIN.0) width=(round(x - began)) height=(CUSUM.1 - MAIN.0) {}
                    path.change d={ "M" (began) " " (MAIN.0) "V" (CUSUM.1) } {}
                    path.alarm d={ "M" (x) " " (MAIN.0) "V" (CUSUM.1) } {}
                    path.flag d={ "M" (x) " " (MAIN.0) "l-5 -9h10z" } { title { (moment(event.time)) ": " (words::describe(event)) } }
                }
            }
            Detail::TailShock(shock) => circle.shock cx=(x) cy=(frame.y(shock.loss)) r="3.5" {},
            _ => {}
        }
    }
}

/// Unseen columns, each of which shows its figures under the pointer.
fn readouts(frame: &Frame<'_>, view: &SeriesView) -> Markup {
    let run = frame.points.len().div_ceil(READOUTS);
    html! {
        @for (index, points) in frame.points.chunks(run).enumerate() {
            @let worst = points.iter().max_by(|left, right| left.worst_loss.total_cmp(&right.worst_loss)).unwrap_or(&points[0]);
            rect.readout x=(round(LEFT + (index * run) as f64 * frame.step())) y=(MAIN.0) width=(round(points.len() as f64 * frame.step())) height=(CUSUM.1 - MAIN.0) {
                title {
                    (moment(worst.time)) "\nLoss " (view.unit.show(worst.worst_loss.into()))
                    @if let Some(risk) = worst.risk { "\nVaR " (view.unit.show(risk.var)) "\nES " (view.unit.show(risk.es)) }
                }
            }
        }
    }
}

//! The options of `tailwatch test` that choose what is tested.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;

use crate::stats::retro::{Estimator, Measure, Options, Tail};

#[derive(Clone, Copy, clap::Args)]
pub struct TestOptions {
    /// The risk measure to test. `moment` is the mean of a power of the losses beyond VaR
    #[arg(long, default_value = "es", value_parser = one_of::<Measure>(&["es", "var", "moment"]))]
    measure: Measure,
    /// The power of the conditional tail moment
    #[arg(long, default_value_t = Options::default().power)]
    power: f64,
    /// The tail to test
    #[arg(long, default_value = "loss", value_parser = one_of::<Tail>(&["loss", "gain"]))]
    tail: Tail,
    /// `plugin` reproduces the paper, with its asymptotic critical values
    #[arg(long, default_value = "default", value_parser = one_of::<Estimator>(&["default", "plugin"]))]
    estimator: Estimator,
    /// The chance of finding a change where there is none
    #[arg(long, default_value_t = Options::default().significance)]
    significance: f64,
}

impl From<TestOptions> for Options {
    fn from(TestOptions { measure, power, tail, estimator, significance }: TestOptions) -> Self {
        Self { measure, power, tail, estimator, significance }
    }
}

/// Reads a value by the name that it has in the HTTP API.
fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

//! Secrets from the environment, written `${NAME}` in a config.

use anyhow::{Context, Result};

/// The values that were put in, so that no message can show them.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn expand(&mut self, template: &str) -> Result<String> {
        let mut parts = template.split("${");
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part.split_once('}').context("a `${` is not closed")?;
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            let value = value.with_context(|| format!("the environment variable {name} is not set"))?;
            text = text + &value + rest;
            self.0.push(value);
        }
        Ok(text)
    }

    pub fn redact(&self, message: &str) -> String {
        self.0.iter().fold(message.to_owned(), |message, secret| message.replace(secret, "[secret]"))
    }
}

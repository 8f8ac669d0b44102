//! Secrets in a config, and keeping them out of the log and the state. `${NAME}` reads one from the environment.

use anyhow::{Context, Result};

use crate::record::Rejection;

/// A text that is written out in the config is taken for a secret if it has one of these in it.
const CREDENTIAL_WORDS: [&str; 7] = ["auth", "bearer", "jwt", "key", "pass", "secret", "token"];
/// Shorter words of such a text are left readable, since they are mostly names of fields.
const SECRET_WORD_BYTES: usize = 8;

/// The secrets that were put in, in each spelling that a server might send back, longest first.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Puts in the value of each `${NAME}`.
    pub fn expand(&mut self, template: &str) -> Result<String> {
        let mut parts = template.split("${");
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part.split_once('}').context("a `${` is not closed")?;
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            let value = value.with_context(|| format!("the environment variable {name} is not set"))?;
            self.add(&value);
            text = text + &value + rest;
        }
        let lowercase = template.to_lowercase();
        if text == template && CREDENTIAL_WORDS.iter().any(|word| lowercase.contains(word)) {
            self.add_with_words(template);
        }
        Ok(text)
    }

    /// As [`Self::expand`], for a setting that is a secret even when it is written out, such as a password.
    pub fn expand_secret(&mut self, template: &str) -> Result<String> {
        self.expand(template).inspect(|text| self.add_with_words(text))
    }

    pub fn redact(&self, message: &str) -> String {
        self.0.iter().fold(message.to_owned(), |message, secret| message.replace(secret, "[secret]"))
    }

    /// Takes the quotations out of the rejections of a message that repeats a secret. Redacting them would not do,
    /// because a quotation may have cut the secret short.
    pub fn conceal(&self, message: &[u8], rejections: &mut [Rejection]) {
        let repeats = |secret: &String| memchr::memmem::find(message, secret.as_bytes()).is_some();
        if !rejections.is_empty() && self.0.iter().any(repeats) {
            for rejection in rejections {
                *rejection = Rejection::new(rejection.line, rejection.reason, "a message that repeats a secret");
            }
        }
    }

    fn add_with_words(&mut self, text: &str) {
        self.add(text);
        let words = text.split(|letter: char| letter.is_whitespace() || "\"':=,;&?@{}[]".contains(letter));
        words.filter(|word| word.len() >= SECRET_WORD_BYTES).for_each(|word| self.add(word));
    }

    fn add(&mut self, secret: &str) {
        let quoted = serde_json::Value::from(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_url = serde_urlencoded::to_string([("", secret)]).unwrap_or_default().replacen('=', "", 1);
        for spelling in [secret.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/"), in_url] {
            if !spelling.is_empty() && !self.0.contains(&spelling) {
                self.0.push(spelling);
            }
        }
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }
}

/// Takes the quotation out of a rejection of a line like `AUTH <token>`, in any case and after any blanks.
pub(super) fn conceal_login(rejection: &mut Rejection) {
    let is_login = |text: &str| {
        let text = text.replace("\\t", " ");
        text.trim_start().split_once(char::is_whitespace).is_some_and(|(word, _)| word.eq_ignore_ascii_case("auth"))
    };
    if rejection.detail.split('"').skip(1).chain(rejection.series.as_deref()).any(is_login) {
        let detail = "a line that begins with AUTH is no record, and is not quoted because it may hold a token";
        *rejection = Rejection::new(rejection.line, rejection.reason, detail);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_redacted_in_json_and_in_a_url_and_a_subscription_is_not() {
        let mut secrets = Secrets::default();
        secrets.expand_secret("a/b+c\"d").unwrap();
        secrets.expand(r#"{"action":"auth","params":"written-out"}"#).unwrap();
        secrets.expand(r#"{"subscribe":"BTC-USDT"}"#).unwrap();
        let redacted = secrets.redact(r#"a/b+c"d a\/b+c\"d a%2Fb%2Bc%22d written-out BTC-USDT"#);
        assert_eq!(redacted, "[secret] [secret] [secret] [secret] BTC-USDT");
    }
}

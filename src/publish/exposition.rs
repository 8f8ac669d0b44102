//! Prometheus' text format, written directly: a general registry is many times slower, and cannot forget a series.

/// A metric's name, type and help.
#[derive(Debug, Clone, Copy)]
pub struct Family(pub &'static str, pub &'static str, pub &'static str);

/// Samples that come in any order, and leave family by family.
#[derive(Debug)]
pub struct Exposition {
    families: &'static [Family],
    samples: Vec<String>,
}

impl Exposition {
    pub fn new(families: &'static [Family]) -> Self {
        Self { families, samples: vec![String::new(); families.len()] }
    }

    /// `labels` are joined as they are, and each comes from [`label`].
    pub fn add(&mut self, family: impl Into<usize>, labels: &[&str], value: f64) {
        let family = family.into();
        let out = &mut self.samples[family];
        out.push_str(self.families[family].0);
        for (index, label) in labels.iter().enumerate() {
            out.push(if index == 0 { '{' } else { ',' });
            out.push_str(label);
        }
        out.push_str(if labels.is_empty() { " " } else { "} " });
        if value == (value as i64) as f64 {
            out.push_str(itoa::Buffer::new().format(value as i64));
        } else {
            out.push_str(zmij::Buffer::new().format(value));
        }
        out.push('\n');
    }

    /// The text of expositions of the same families, in pieces, so that none is copied.
    pub fn pieces(mut parts: Vec<Self>) -> Vec<String> {
        let families = parts.first().map_or(&[][..], |part| part.families);
        let mut pieces = Vec::new();
        for (index, Family(name, kind, help)) in families.iter().enumerate() {
            if parts.iter().any(|part| !part.samples[index].is_empty()) {
                pieces.push(format!("# HELP {name} {help}\n# TYPE {name} {kind}\n"));
                pieces.extend(
                    parts
                        .iter_mut()
                        .map(|part| std::mem::take(&mut part.samples[index]))
                        .filter(|piece| !piece.is_empty()),
                );
            }
        }
        pieces
    }
}

pub fn label(name: &str, value: &str) -> String {
    let mut text = String::with_capacity(name.len() + value.len() + 3) + name + "=\"";
    for letter in value.chars() {
        match letter {
            '\\' | '"' => text.extend(['\\', letter]),
            '\n' => text.push_str("\\n"),
            _ => text.push(letter),
        }
    }
    text + "\""
}

/// Defines an enum of metric families, and the table that it indexes.
macro_rules! families {
    ($visibility:vis enum $group:ident { $($variant:ident = $name:literal $kind:ident $help:literal,)* }) => {
        #[derive(Debug, Clone, Copy)]
        $visibility enum $group { $($variant,)* }

        impl $group {
            $visibility const ALL: &[$crate::publish::exposition::Family] =
                &[$($crate::publish::exposition::Family(concat!("tailwatch_", $name), stringify!($kind), $help),)*];
        }

        impl From<$group> for usize {
            fn from(family: $group) -> usize {
                family as usize
            }
        }
    };
}
pub(crate) use families;

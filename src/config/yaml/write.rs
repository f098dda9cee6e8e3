//! Text as YAML, for the files that are written for people to edit.

/// A key or a value that is read back as exactly this text, also inside brackets.
pub(crate) fn scalar(text: &str) -> String {
    const TYPED: [&str; 7] = ["null", "true", "false", "yes", "no", "on", "off"];
    let is_plain = text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|letter| letter.is_alphanumeric() || "_-./ ()*`\"".contains(letter))
        && !text.ends_with(' ')
        && !TYPED.contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    let escaped = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\n' => "\\n".to_owned(),
        '\0'..' ' | '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

/// `[a, b]`
pub(crate) fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", items.into_iter().map(scalar).collect::<Vec<_>>().join(", "))
}

/// `{ a: x, b: y }`, from values that are YAML already. A key with no value is left out.
pub(crate) fn mapping<'a>(entries: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let entry = |(key, value): (&str, Option<String>)| Some(format!("{}: {}", scalar(key), value?));
    let entries: Vec<String> = entries.into_iter().filter_map(entry).collect();
    if entries.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", entries.join(", ")) }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;

    use super::*;
    use crate::config::Document;

    #[test]
    fn any_text_is_read_back_as_it_was() {
        let pieces: Vec<String> = ("a1 :#,-'\"\\`*&{}[]\n\r\t\0\u{7f}\u{85}\u{a0}\u{2028}\u{feff}\u{ffff}“”：運🚀"
            .chars())
        .map(String::from)
        .chain(["null", "<<", "---"].map(String::from))
        .collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text: String = (0..random.usize(..5)).filter_map(|_| random.choice(&pieces).cloned()).collect();
            let yaml = format!("{}: {}", scalar(&text), mapping([(&*text, Some(list([&*text])))]));
            let read = Document::parse("", &yaml).and_then(|document| document.read());
            let expected = IndexMap::from([(text.clone(), IndexMap::from([(text.clone(), vec![text])]))]);
            assert_eq!(read, Ok(expected), "{yaml}");
        }
    }
}

//! A host's command line, to which hiveform adds only what the user has not set.

/// The options that take any number of values, or none.
const LISTS: [&str; 16] = [
    "--add-dir",
    "--allowedTools",
    "--allowed-tools",
    "--betas",
    "--disallowedTools",
    "--disallowed-tools",
    "--file",
    "--mcp-config",
    "--tools",
    "--debug",
    "-d",
    "--worktree",
    "-w",
    "--remote-control",
    "--image",
    "-i",
];

/// The arguments of a host's command line.
pub struct Words(pub Vec<String>);

impl Words {
    pub fn has(&self, options: &[&str]) -> bool {
        self.0.iter().any(|word| options.contains(&name(word)))
    }

    /// Adds the words, unless one of the options is there already.
    pub fn add_unless(&mut self, options: &[&str], words: &[&str]) {
        if !self.has(options) {
            self.add(words);
        }
    }

    pub fn add(&mut self, words: &[impl AsRef<str>]) {
        self.0.extend(words.iter().map(|word| word.as_ref().to_owned()));
    }

    /// The value of an option.
    pub fn value(&self, option: &str) -> Option<&str> {
        let at = self.0.iter().position(|word| name(word) == option)?;
        self.0[at]
            .split_once('=')
            .map(|(_, value)| value)
            .or(self.0.get(at + 1).map(String::as_str))
    }

    /// Takes out an option that has a value.
    pub fn remove(&mut self, option: &str) {
        if let Some(at) = self.0.iter().position(|word| name(word) == option) {
            let has_value = self.0[at] == option
                && self.0.get(at + 1).is_some_and(|next| !next.starts_with('-'));
            self.0.drain(at..=at + usize::from(has_value));
        }
    }

    /// Whether a further word would be taken for one more value of the last option.
    pub fn ends_in_list(&self) -> bool {
        self.0
            .iter()
            .rfind(|word| word.starts_with('-'))
            .is_some_and(|last| LISTS.contains(&name(last)))
    }
}

fn name(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

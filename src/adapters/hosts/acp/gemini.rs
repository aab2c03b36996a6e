//! Gemini CLI.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use reconcilers::facts::HostAbilities;
use reconcilers::manifest::Host;
use serde_json::Value;

use super::{Dialect, Meter, variable_of};
use crate::adapters::env_file::Variables;
use crate::adapters::hosts::driver::{Start, Traces, runs};
use crate::adapters::hosts::records::{self, Answers};
use crate::adapters::hosts::words::Words;
use crate::adapters::state::Cursors;
use crate::sys::files::list;

pub struct Gemini;

impl Dialect for Gemini {
    fn abilities(&self) -> &'static HostAbilities {
        &HostAbilities {
            name: "gemini",
            host: Host::Acp,
            converses: true,
            has_sandbox: false,
            reviews_hooks: None,
            login: "run `gemini` and log in with `/auth`",
        }
    }

    /// With an option that takes the prompt, it is a program like any other.
    fn recognises(&self, words: &[String]) -> bool {
        runs(words, "gemini")
            && !Words(words.to_vec()).has(&["-p", "--prompt", "-i", "--prompt-interactive"])
    }

    fn traces(&self) -> &'static Traces {
        &Traces {
            session_variables: &["GEMINI_CLI"],
            folder_variables: &["GEMINI_CLI_HOME"],
            settings: &[".gemini/settings.json", ".gemini/policies"],
            local_files: &[],
        }
    }

    fn prepare(&self, _: &Start, words: &mut Words) -> Variables {
        words.add_unless(&["--acp", "--experimental-acp"], &["--acp"]);
        Vec::new()
    }

    fn meter(&self, start: &Start) -> Option<Box<dyn Meter>> {
        let home =
            variable_of(start, "GEMINI_CLI_HOME").map_or(start.site.home.clone(), PathBuf::from);
        Some(Box::new(Chats {
            projects: home.join(".gemini/tmp"),
            folder: None,
            answers: HashMap::new(),
        }))
    }

    fn retried_error<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.strip_prefix("[Retry ")
    }

    fn folder_of<'a>(&self, text: &'a str) -> Option<&'a Path> {
        Some(Path::new(text.strip_prefix("[in ")?.split_once(']')?.0))
    }
}

/// Its records of conversations. The protocol has its tokens only when a turn ends.
struct Chats {
    projects: PathBuf,
    /// The folder that holds the conversation.
    folder: Option<PathBuf>,
    answers: HashMap<PathBuf, Answers>,
}

impl Meter for Chats {
    fn read_on(&mut self, conversation: &str, cursors: &mut Cursors) -> Option<u64> {
        let ending = format!("-{}.jsonl", conversation.get(..8)?);
        let own_in = |folder: &Path| {
            let files = list(folder).unwrap_or_default().into_iter();
            Vec::from_iter(files.filter(|file| file.to_string_lossy().ends_with(&ending)))
        };
        if self.folder.is_none() {
            let mut folders =
                list(&self.projects).ok()?.into_iter().map(|project| project.join("chats"));
            self.folder = folders.find(|folder| !own_in(folder).is_empty());
        }
        let folder = self.folder.as_ref()?;
        let subagents = list(&folder.join(conversation)).unwrap_or_default();
        let mut tokens = 0_u64;
        for file in own_in(folder).into_iter().chain(subagents) {
            let answers = self.answers.entry(file.clone()).or_default();
            let count = |line: &str| {
                let entry = serde_json::from_str::<Value>(line).unwrap_or_default();
                if let Some(total) = entry["tokens"]["total"].as_u64() {
                    let used =
                        total.saturating_sub(entry["tokens"]["cached"].as_u64().unwrap_or(0));
                    tokens = tokens.saturating_add(answers.count(entry["id"].as_str(), used));
                }
            };
            records::read_on(&file, cursors, count).ok()?;
        }
        Some(tokens)
    }
}

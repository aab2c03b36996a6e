//! What an agent is told at the start of a turn.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::names::WorkspaceId;
use crate::text::clipped;

/// Linux allows one argument 128 KiB, with its closing NUL.
const LONGEST_ARGUMENT: usize = 128 * 1024 - 1;
const LONGEST_MAIL: usize = 32 * 1024;
const LONGEST_HISTORY: usize = 8 * 1024;

/// The parts of a prompt. Only the agent's owner knows whether its conversation can go on, and so
/// which of them it needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Its task.
    pub task: Option<String>,
    /// How it is to finish and to ask. None for an agent that hiveform does not run.
    pub instructions: Option<String>,
    /// What has happened so far, for a new conversation.
    pub history: Option<String>,
    /// Why it has this turn, and its unread mail.
    pub news: Option<String>,
    /// Whether the news holds a person's words.
    pub is_from_a_person: bool,
}

/// One message of a workspace's mail.
#[derive(Debug, Clone, PartialEq)]
pub struct Mail {
    /// Who wrote it.
    pub author: Author,
    /// The agent's question that it answers.
    pub answers: Option<String>,
    /// Its text.
    pub body: String,
    /// Whether it is still unread.
    pub is_unread: bool,
}

/// Who wrote a message.
#[derive(Debug, Clone, PartialEq)]
pub enum Author {
    /// A person, by `reply` or `reject`.
    Person,
    /// A person or an agent in the Primary, by `send`.
    Primary,
    /// Another workspace's agent.
    Workspace(WorkspaceId),
    /// hiveform itself.
    Hiveform,
}

impl Mail {
    fn told(&self) -> String {
        let author = match &self.author {
            Author::Hiveform => return self.body.clone(),
            Author::Person => "a person, the user who gave you this task".into(),
            Author::Primary => "the Primary".into(),
            Author::Workspace(id) => format!("the workspace {id}"),
        };
        match &self.answers {
            Some(question) => format!(
                "You asked: {}\nThe answer, from {author}:\n{}",
                clipped(question, 2000),
                self.body
            ),
            None => format!("From {author}:\n{}", self.body),
        }
    }
}

impl Message {
    /// Takes in the reason for the turn, the `mail` oldest first, and the `last_words` of an earlier
    /// conversation. Returns whether all of the unread mail is in it.
    pub fn add_news(&mut self, why: Option<&str>, mail: &[Mail], last_words: Option<&str>) -> bool {
        let told = |is_unread: bool| {
            let some = mail.iter().filter(|it| it.is_unread == is_unread).map(Mail::told);
            Vec::from_iter(some).join("\n\n").replace('\0', "")
        };
        let unread = told(true);
        let is_whole = unread.len() <= LONGEST_MAIL;
        let lead = if is_whole {
            "Your unread mail follows; you need not fetch it."
        } else {
            "The end of your unread mail follows. Read all of it with `hiveform inbox read-primary \
             --ack-after-print`."
        };
        let unread =
            (!unread.is_empty()).then(|| format!("{lead}\n\n{}", end(&unread, LONGEST_MAIL)));
        let parts = Vec::from_iter(why.map(String::from).into_iter().chain(unread));
        self.news = (!parts.is_empty()).then(|| format!("hiveform: {}", parts.join(" ")));
        self.is_from_a_person = mail.iter().any(|it| it.is_unread && it.author == Author::Person);

        let earlier = told(false);
        let earlier = (!earlier.is_empty()).then(|| {
            format!("Earlier mail to this workspace:\n\n{}", end(&earlier, LONGEST_HISTORY))
        });
        let said = last_words.map(|words| format!("The last conversation ended with:\n{words}"));
        let parts = Vec::from_iter(earlier.into_iter().chain(said));
        self.history = (!parts.is_empty()).then(|| parts.join("\n\n").replace('\0', ""));
        is_whole
    }

    /// The prompt of a host. A conversation that goes on gets only the news.
    pub fn for_host(&self, resumes: bool) -> Option<String> {
        if resumes {
            return self.news.clone();
        }
        let has_text = self.task.is_some() || self.news.is_some();
        self.joined(has_text)
    }

    /// The prompt of any other program. Its first is its task and nothing else.
    pub fn for_program(&self) -> Option<String> {
        self.joined(self.news.is_some())
    }

    fn joined(&self, has_instructions: bool) -> Option<String> {
        let instructions = self.instructions.as_ref().filter(|_| has_instructions);
        let role =
            instructions.map(|it| format!("hiveform runs you in a worktree of your own.\n{it}"));
        let parts = [&self.task, &role, &self.history, &self.news];
        let text = Vec::from_iter(parts.into_iter().flatten().map(String::as_str)).join("\n\n");
        Some(text).filter(|text| !text.is_empty())
    }
}

/// A `prompt` that is too long for one argument, with a part of its task left to `file`. The task
/// comes first, and all that follows it is much shorter than half of the limit. None if it fits.
pub fn shortened(prompt: &str, file: &Path) -> Option<String> {
    if prompt.len() <= LONGEST_ARGUMENT {
        return None;
    }
    let note = format!(
        "\n[This prompt is too long to be passed whole. Read all of it in {} first.]\n",
        file.display()
    );
    let start = &prompt[..prompt.floor_char_boundary(LONGEST_ARGUMENT / 4)];
    let rest = end(prompt, LONGEST_ARGUMENT.saturating_sub(start.len() + note.len()));
    Some(format!("{start}{note}{rest}"))
}

/// At most the last `length` bytes.
fn end(text: &str, length: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(length))..]
}

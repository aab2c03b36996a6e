//! An agent's tool calls, and what the grant says of each.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{
    ContentBlock, ToolCallContent, ToolCallUpdateFields, ToolKind,
};
use reconcilers::facts::agent_state::Refusal;
use reconcilers::text::quoted;

use super::Dialect;
use crate::adapters::hosts::Permissions;
use crate::adapters::hosts::permissions::unknown_tool;

/// What is known of one tool call. It comes in pieces.
#[derive(Default)]
pub struct Tool {
    kind: Option<ToolKind>,
    title: String,
    command: Option<String>,
    folder: Option<PathBuf>,
    paths: Vec<PathBuf>,
    /// The text that came with it last, which at its end is its output.
    pub text: String,
    /// Whether it has been reported as used.
    pub is_reported: bool,
    pub is_refused: bool,
}

impl Tool {
    pub fn update(&mut self, fields: ToolCallUpdateFields, dialect: &dyn Dialect) {
        self.kind = fields.kind.or(self.kind);
        if let Some(title) = fields.title {
            self.title = title;
        }
        let input = fields.raw_input.unwrap_or_default();
        if let Some(words) = input["command"].as_array() {
            let words = words.iter().filter_map(|word| word.as_str()).map(quoted);
            self.command = Some(Vec::from_iter(words).join(" "));
        } else if let Some(command) = input["command"].as_str() {
            self.command = Some(command.into());
        }
        if let Some(folder) =
            ["workdir", "cwd", "directory"].iter().find_map(|key| input[key].as_str())
        {
            self.folder = Some(folder.into());
        }
        self.paths.extend(fields.locations.into_iter().flatten().map(|location| location.path));
        for content in fields.content.into_iter().flatten() {
            match content {
                ToolCallContent::Diff(diff) => self.paths.push(diff.path),
                ToolCallContent::Content(content) => self.text = text_of(&content.content).into(),
                _ => {}
            }
        }
        if !self.is_reported && self.folder.is_none() {
            self.folder = dialect.folder_of(&self.text).map(Path::to_owned);
        }
    }

    /// The shell script that it runs. Some agents give that only as the title.
    fn script(&self) -> Option<&str> {
        self.command.as_deref().or((self.kind == Some(ToolKind::Execute)).then_some(&self.title))
    }

    /// Its command, or else its title.
    pub fn describe(&self) -> String {
        self.script().unwrap_or(&self.title).to_owned()
    }

    pub fn judge(&self, permissions: &Permissions) -> Result<(), Refusal> {
        if let Some(script) = self.script() {
            let cwd = self.folder.as_ref().map_or(permissions.worktree.clone(), |folder| {
                reconcilers::shell::resolve(&permissions.worktree, &folder.to_string_lossy())
            });
            return permissions.may_run(script, &cwd);
        }
        match self.kind.unwrap_or_default() {
            ToolKind::Think => Ok(()),
            _ if self.paths.is_empty() => Err(unknown_tool(&self.title)),
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move => {
                self.paths.iter().try_for_each(|path| permissions.may_write("edit", path))
            }
            // OpenCode asks in this way to leave the worktree, and asks again before it writes.
            ToolKind::Read | ToolKind::Search | ToolKind::Other => {
                self.paths.iter().try_for_each(|path| permissions.may_read("open", path))
            }
            _ => Err(unknown_tool(&self.title)),
        }
    }
}

/// Empty for a picture or the like.
pub fn text_of(block: &ContentBlock) -> &str {
    match block {
        ContentBlock::Text(content) => &content.text,
        _ => "",
    }
}

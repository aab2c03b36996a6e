//! What each key does. Those that change anything call what the commands call.

use std::ops::ControlFlow;

use anyhow::Result;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use reconcilers::names::CommitId;

use super::Screen;
use super::detail::Tab;
use super::edits::Edit;
use crate::cli::commands::named::Named;
use crate::engine::{review, status};

/// The line that lists the keys.
pub const HELP: &str =
    "↑↓ select  tab view  enter attach  r reply  a approve  x reject  ? more  q quit";
const MORE_HELP: &str = "n add  e amend  s restart  d drop  v revert  c accept  pgup/pgdn scroll";
const PAGE: usize = 10;

/// A question at the foot of the screen. It keeps its workspace, whatever the list does meanwhile.
pub struct Prompt {
    verb: Verb,
    workspace: Named,
    text: String,
}

enum Verb {
    Reply,
    Reject,
    /// At the commit that was on the screen.
    Approve(CommitId),
    Edit(Edit),
}

impl Prompt {
    pub fn line(&self) -> String {
        let Self { verb, workspace: Named { name }, text } = self;
        match verb {
            Verb::Reply => format!("Reply to {name}: {text}"),
            Verb::Reject => format!("Reject {name}, because: {text}"),
            Verb::Approve(head) => format!("Approve {name} at {}? y/n ", head.short()),
            Verb::Edit(edit) => edit.question(name, text),
        }
    }

    /// The others ask only for a yes.
    fn takes_text(&self) -> bool {
        match self.verb {
            Verb::Reply | Verb::Reject => true,
            Verb::Approve(_) => false,
            Verb::Edit(edit) => edit.takes_text(),
        }
    }
}

impl Screen<'_> {
    pub(super) fn press(
        &mut self,
        key: KeyEvent,
        terminal: &mut DefaultTerminal,
    ) -> ControlFlow<()> {
        if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
            return ControlFlow::Break(());
        }
        self.notice = None;
        if let Some(prompt) = self.prompt.take() {
            self.prompt = self.answer(prompt, key.code, terminal);
            return ControlFlow::Continue(());
        }
        let place = self.list.selected().unwrap_or(0);
        let last = self.status.workspaces.len().saturating_sub(1);
        let ask = |verb| {
            Some(Prompt {
                verb,
                workspace: Named { name: self.selected()?.branch.to_string() },
                text: String::new(),
            })
        };
        // A diff is read from its start, and the others from their end.
        let onward = if self.tab == Tab::Diff { KeyCode::PageDown } else { KeyCode::PageUp };
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return ControlFlow::Break(()),
            KeyCode::Down | KeyCode::Char('j') => self.go(last.min(place + 1), self.tab),
            KeyCode::Up | KeyCode::Char('k') => self.go(place.saturating_sub(1), self.tab),
            KeyCode::Tab | KeyCode::Right => self.go(place, Tab::ALL[(self.tab as usize + 1) % 3]),
            KeyCode::BackTab | KeyCode::Left => {
                self.go(place, Tab::ALL[(self.tab as usize + 2) % 3])
            }
            code if code == onward => {
                self.scroll = self.detail.lines.len().saturating_sub(1).min(self.scroll + PAGE)
            }
            KeyCode::PageUp | KeyCode::PageDown => self.scroll = self.scroll.saturating_sub(PAGE),
            KeyCode::Char('r') => self.prompt = ask(Verb::Reply),
            KeyCode::Char('x') => self.prompt = ask(Verb::Reject),
            KeyCode::Char('a') => {
                self.prompt = self.selected().and_then(|row| ask(Verb::Approve(row.head.clone()?)))
            }
            KeyCode::Char('?') => self.notice = Some(Ok(MORE_HELP.into())),
            KeyCode::Char(letter) => {
                self.prompt = match Edit::of_key(letter) {
                    Some(Edit::Add) => Some(Prompt {
                        verb: Verb::Edit(Edit::Add),
                        workspace: Named { name: String::new() },
                        text: String::new(),
                    }),
                    edit => edit.and_then(|edit| ask(Verb::Edit(edit))),
                }
            }
            KeyCode::Enter => {
                self.notice = self.attach(terminal).err().map(|error| Err(format!("{error:#}")))
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn go(&mut self, place: usize, tab: Tab) {
        self.list.select(Some(place));
        (self.tab, self.scroll) = (tab, 0);
    }

    /// Gives the prompt back while it is still open.
    fn answer(
        &mut self,
        mut prompt: Prompt,
        key: KeyCode,
        terminal: &mut DefaultTerminal,
    ) -> Option<Prompt> {
        match (prompt.takes_text(), key) {
            (false, KeyCode::Char('y')) | (true, KeyCode::Enter) => {
                self.notice =
                    Some(self.act(&prompt, terminal).map_err(|error| format!("{error:#}")));
                return None;
            }
            (false, _) | (_, KeyCode::Esc) => return None,
            (_, KeyCode::Backspace) => _ = prompt.text.pop(),
            (_, KeyCode::Char(letter)) => prompt.text.push(letter),
            _ => {}
        }
        Some(prompt)
    }

    fn act(
        &self,
        Prompt { verb, workspace, text }: &Prompt,
        terminal: &mut DefaultTerminal,
    ) -> Result<String> {
        let site = &self.site;
        let manifest = self.global.manifest.as_deref();
        let found = || workspace.open(self.global, site);
        let did = match verb {
            Verb::Reply => review::reply(site, &found()?, text).map(|()| "Sent to")?,
            Verb::Reject => review::reject(site, manifest, &found()?, text).map(|()| "Rejected")?,
            Verb::Approve(seen) => {
                review::approve(site, manifest, &found()?, Some(&seen.as_str().parse()?))?;
                "Approved"
            }
            Verb::Edit(edit) => return self.edit(*edit, &workspace.name, text, terminal),
        };
        Ok(format!("{did} {}.", workspace.name))
    }

    fn attach(&self, terminal: &mut DefaultTerminal) -> Result<()> {
        let Some(row) = self.selected() else { return Ok(()) };
        let tmux = status::attach(&self.site, &row.branch)?;
        ratatui::try_restore()?;
        let attached = tmux.with_terminal().wait_for_ever();
        *terminal = ratatui::try_init()?;
        attached.map(drop)
    }
}

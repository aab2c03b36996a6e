//! A *seat* is a session's place in the mesh as its workspace's agent. SQLite is opened only to
//! register it.

use std::path::Path;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use reconcilers::status::gates::Gates;

use crate::adapters::anti_hall::mail::reader;
use crate::adapters::anti_hall::presence::{heartbeat, transcript};
use crate::adapters::anti_hall::summary::view::{self, SummaryView, WorkspaceSummary};
use crate::adapters::anti_hall::{Registration, registered_worktree};
use crate::adapters::project::Project;
use crate::adapters::site::Site;
use crate::adapters::state::Memory;
use crate::agents::hooks::protocol::Event;
use crate::agents::hooks::session::Session;
use crate::agents::mesh::register::Request;
use crate::agents::mesh::{Caller, Mesh, Reason, declared_id, follow_move};
use crate::sys::env::variable;
use crate::sys::files::real_path;
use crate::sys::resolver::Resolver;

/// A session that is its workspace's agent, with what the hook knows of it.
pub struct Seat<'a> {
    pub event: &'a Event,
    pub session: &'a Session,
    pub site: &'a Site,
    /// It has an entry in `summary`.
    pub id: WorkspaceId,
    pub is_primary: bool,
    pub summary: SummaryView,
    pub memory: Memory,
    remembered: Memory,
}

impl<'a> Seat<'a> {
    /// None for a workspace that is not open, and for a session that does not speak for it.
    pub fn find(event: &'a Event, session: &'a Session) -> Result<Option<Self>> {
        let Some(site) = own_site(session) else { return Ok(None) };
        match Self::listed(event, session, site)? {
            Some(seat) if !seat.has_rival()? => Ok(Some(seat)),
            _ => Ok(None),
        }
    }

    /// Like [`Self::find`], after registering the session and writing a child's heartbeat.
    pub fn take(event: &'a Event, session: &'a Session) -> Result<Option<Self>> {
        let Some(site) = own_site(session) else { return Ok(None) };
        // Registering also replaces a damaged summary.
        let seat = match Self::listed(event, session, site).unwrap_or(None) {
            Some(seat) if seat.has_rival()? => None,
            Some(seat) if event.session_id.is_none() || seat.is_registered() => Some(seat),
            _ => match register(event, site) {
                Err(error) if Reason::Archived.is(&error) => None,
                Err(error) if Reason::LivePrimaryConflict.is(&error) => None,
                registered => registered.and_then(|()| Self::listed(event, session, site))?,
            },
        };
        let only_wakes = event.prompt.as_deref().is_some_and(transcript::is_about_waking);
        if let Some(child) = seat.as_ref().filter(|seat| !seat.is_primary && !only_wakes) {
            heartbeat::beat_for_turn(&site.store, &child.id, event.session_id.as_deref())?;
        }
        Ok(seat)
    }

    pub fn own(&self) -> &WorkspaceSummary {
        &self.summary.workspaces[&self.id]
    }

    /// Judges its gates by their marks alone, which is enough for all but those that have a check.
    pub fn with_gates<T>(&self, look: impl FnOnce(Gates) -> T) -> T {
        let head = self.site.project.refs().ok().and_then(|refs| refs.head(&self.site.project.top));
        let (branch, head) =
            head.as_ref().map_or((None, None), |it| (it.branch.as_ref(), it.commit.as_ref()));
        look(Gates {
            policy: &self.session.policy,
            branch,
            record: None,
            marks: vec![&self.own().marks()],
            head,
        })
    }

    /// Saves the hook's memory of the session, if it has changed.
    pub fn save(self) -> Result<()> {
        if self.memory == self.remembered {
            return Ok(());
        }
        self.site.state.save_memory(&self.id, self.memory)
    }

    fn listed(event: &'a Event, session: &'a Session, site: &'a Site) -> Result<Option<Self>> {
        let Some(summary) = view::read(&site.store)? else { return Ok(None) };
        let mut rows = summary.rows();
        let mut caller = Caller::among(site, &rows);
        if !rows.contains_key(&caller.id) {
            let paths = rows.values_mut().filter_map(|row| row.worktree_path.as_mut());
            let mut resolver = Resolver::default();
            paths.for_each(|path| *path = resolver.real_path(path));
            follow_move(site, &mut rows);
            caller = Caller::among(site, &rows);
        }
        let Caller { id, is_primary, .. } = caller;
        let memory = site.state.memory(&id, event.session_id.as_deref().unwrap_or_default());
        let is_open = rows.contains_key(&id);
        let remembered = memory.clone();
        Ok(is_open.then_some(Self {
            event,
            session,
            site,
            id,
            is_primary,
            summary,
            memory,
            remembered,
        }))
    }

    fn is_registered(&self) -> bool {
        self.own().session_id == self.event.session_id
    }

    /// Whether another live session is the Primary.
    fn has_rival(&self) -> Result<bool> {
        let holder = &self.own().session_id;
        if !self.is_primary || holder.is_none() || self.is_registered() {
            return Ok(false);
        }
        let is_live =
            reader::live_sessions(&self.site.store)?.iter().any(|it| it.session_id == *holder);
        Ok(is_live && !is_own_process(self.site, holder.as_deref()))
    }
}

/// After `/clear`, one process has a new session, and may still be listed under the old one.
fn is_own_process(site: &Site, session: Option<&str>) -> bool {
    reader::reader(&site.store).is_some_and(|own| own.session_id.as_deref() == session)
}

/// The project, if the session started in this worktree. Claude Code's `cwd` follows `cd`, and a
/// session that only visits a worktree is not its agent.
fn own_site(session: &Session) -> Option<&Site> {
    let started_in = variable("CLAUDE_PROJECT_DIR");
    let started_in = started_in.and_then(|folder| Project::containing(Path::new(&folder)).ok());
    let site = session.site.as_ref().filter(|site| !site.is_review_checkout());
    site.filter(|site| started_in.is_none_or(|it| it.top == site.project.top))
}

fn register(event: &Event, site: &Site) -> Result<()> {
    let mesh = Mesh::at(&event.cwd)?;
    let top = &site.project.top;
    let session_id = event.session_id.clone();
    if mesh.caller.is_primary {
        let rival = mesh.rival_for_seat(session_id.as_deref().unwrap_or_default())?;
        mesh.register_primary(session_id, None, rival.is_some() && is_own_process(site, rival))?;
        return mesh.publish();
    }
    let mut id = mesh.caller.id.clone();
    if mesh.worktree(&id).is_none() {
        mesh.refuse_if_archived(top)?;
        id = app_id(site).map_or_else(|| mesh.id_to_admit(), Ok)?;
        mesh.writer()?.admit(&id, top)?;
    }
    if session_id.is_some() {
        let given =
            Registration { worktree_path: Some(top.clone()), session_id, ..Default::default() };
        mesh.register(Request { id, given, repo_id: variable("DEVSWARM_REPO_ID"), keep: false })?;
    }
    mesh.writer()?.refresh_summary()
}

/// The id that the app gave a child, unless it was inherited from another workspace.
fn app_id(site: &Site) -> Option<WorkspaceId> {
    variable("DEVSWARM_SOURCE_BRANCH")?;
    let is_free = |id: &WorkspaceId| {
        let taken = registered_worktree(&site.home, id);
        taken.is_ok_and(|taken| taken.is_none_or(|it| real_path(&it) == site.project.top))
    };
    declared_id().filter(is_free)
}

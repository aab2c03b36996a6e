//! The parts of `[setup]`: included files, ports, commands and the launch.

use std::collections::BTreeSet;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reconcilers::change::{Create, Update};
use reconcilers::facts::Step;
use reconcilers::manifest::Interval;
use reconcilers::names::{Branch, VariableName, WorkspaceId, sha256_hex};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::agent::{Identity, LAUNCH_TIMEOUT, Ran};
use crate::apply::Job;
use crate::apply::executor::locked;
use crate::error::refuse;
use crate::git;
use crate::sys::copy::{copy_file, copy_tree};
use crate::sys::files::{create_private_folder, make_private, real_path};
use crate::sys::process::{Process, TimedOut};
use crate::sys::{crash_point, remove};

/// Above the ports that people choose by hand, and below those that systems hand out.
const PORTS: Range<u16> = 20_000..30_000;

/// Where an included file is copied first. It ignores itself, so that a secret that a crash leaves
/// there cannot be committed.
const STAGING: &str = ".hiveform-copying";

impl Job<'_> {
    pub fn update(&self, update: &Update) -> Result<String> {
        self.provider(update.builder.is_some())?.update(self, update)?;
        crash_point("update:provided");
        if let Some(title) = &update.title {
            let ids = self.registered(&update.ids, &update.path)?;
            self.executor.mesh.write(|mesh| {
                ids.iter().try_for_each(|id| mesh.set_title(id, title.to.as_deref()))
            })?;
        }
        Ok(String::new())
    }

    /// Copies those of the Primary's `files` that the worktree lacks and ignores.
    pub fn include(&self, worktree: &Path, files: &[PathBuf]) -> Result<()> {
        let primary = self.executor.primary;
        remove::tree(&worktree.join(STAGING))?;
        for file in git::ignored::lacking(primary, worktree, files)?.ignored {
            self.step(&format!("copying {}", file.display()));
            copy_in(&primary.join(&file), worktree, &file)
                .with_context(|| format!("cannot copy {}", file.display()))?;
        }
        Ok(())
    }

    pub fn assign_ports(&self, branch: &Branch, path: &Path, names: &[VariableName]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let state = &self.site.state;
        let mut taken = locked(&self.executor.taken_ports);
        let taken = match &mut *taken {
            Some(taken) => taken,
            unread => unread.insert(&state.ports()? | &state.ports_of_other_projects()),
        };
        let mut ports = state.record(branch)?.map(|record| record.ports).unwrap_or_default();
        for name in names {
            if !ports.contains_key(name) {
                ports.insert(
                    name.clone(),
                    take_free_port(&format!("{} {branch} {name}", self.site.project.key), taken)?,
                );
            }
        }
        state.update(branch, path, |record| record.ports = ports).map(drop)
    }

    pub fn identity<'a>(
        &'a self,
        branch: &'a Branch,
        path: &'a Path,
        source: &'a Branch,
        id: &'a WorkspaceId,
    ) -> Result<Identity<'a>> {
        let ports = self.site.state.record(branch)?.map(|record| record.ports).unwrap_or_default();
        Ok(Identity {
            branch,
            path,
            source: Some(source),
            primary: self.executor.primary,
            id,
            ports,
        })
    }

    /// An error means that it could not be started, or was interrupted.
    pub fn run_logged(
        &self,
        branch: &Branch,
        name: &str,
        process: Process,
        timeout: Interval,
    ) -> Result<Ran> {
        self.step(&format!("running `{name}`"));
        // Its hooks read the summary. The end of the apply reports one that cannot be written.
        let _ = self.executor.mesh.settle_summary();
        let (log, file) = self.site.state.create_log(branch, name)?;
        let failure = match process.timeout(timeout.to_std()).logged(&file) {
            Ok(status) => (!status.success()).then(|| status.to_string()),
            Err(error) => Some(error.downcast::<TimedOut>()?.to_string()),
        };
        Ok(Ran { failure, log })
    }

    /// The create counts as complete before the launch starts, so that none ever starts twice.
    pub fn finish_and_launch(&self, create: &Create, identity: &Identity) -> Result<()> {
        let (Create { branch, path, launch, .. }, state) = (create, &self.site.state);
        let (mut unfinished, mut launch) = (None, launch.as_ref());
        state.update(branch, path, |record| {
            launch = launch.filter(|_| !record.is_past(Step::Agent));
            unfinished = record.creating.take();
            record.launch_in_doubt = launch.is_some();
            record.launch = create.launch.clone();
        })?;
        let Some(launch) = launch else { return Ok(()) };
        crash_point("create:launching");
        let launched =
            self.run_logged(branch, "launch", identity.launcher(launch)?, LAUNCH_TIMEOUT);
        crash_point("create:launched");
        // A program that could not be started at all has certainly launched nothing.
        if let Err(error) = &launched
            && error.is::<std::io::Error>()
        {
            state.update(branch, path, |record| {
                (record.creating, record.launch_in_doubt) = (unfinished, false)
            })?;
            return Err(refuse(
                format!("{error:#}"),
                "install it, or mend `launch`; then apply again",
            ));
        }
        launched?.or_refuse(
            "`launch`",
            "it is not tried again, so start the agent with `hiveform start`",
        )?;
        state.update(branch, path, |record| record.launch_in_doubt = false).map(drop)
    }
}

/// The search starts at a hash of the name, so that a workspace tends to get the same port anywhere.
fn take_free_port(name: &str, taken: &mut BTreeSet<u16>) -> Result<u16> {
    let start = usize::from_str_radix(&sha256_hex(name)[..6], 16)? % PORTS.len();
    let is_free = |port: &u16| {
        !taken.contains(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()
    };
    let port = PORTS.cycle().skip(start).take(PORTS.len()).find(is_free);
    let port =
        port.with_context(|| format!("no port is free between {} and {}", PORTS.start, PORTS.end))?;
    taken.insert(port);
    Ok(port)
}

/// The copy appears whole or not at all, and never replaces anything. It is private, since the
/// folders that kept others from the original may not surround the worktree.
fn copy_in(from: &Path, worktree: &Path, file: &Path) -> Result<()> {
    let to = worktree.join(file);
    let folder = to.parent().context("a file has a folder")?;
    ensure!(real_path(folder).starts_with(worktree), "a symlink leads it out of the worktree");
    fs::create_dir_all(folder)?;
    let staging = worktree.join(STAGING);
    create_private_folder(&staging)?;
    fs::write(staging.join(".gitignore"), "*\n")?;
    let placed = copy_tree(from, &staging.join("copy"), |_| true, copy_file).and_then(|()| {
        crash_point("include:staged");
        make_private(&staging.join("copy"))?;
        match renameat_with(CWD, staging.join("copy"), CWD, &to, RenameFlags::NOREPLACE) {
            Err(rustix::io::Errno::EXIST) => Ok(()),
            moved => Ok(moved?),
        }
    });
    crash_point("include:placed");
    remove::tree(&staging).and(placed)
}

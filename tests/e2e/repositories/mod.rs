//! Repositories as people have them: hooks, filters, submodules, ignored files and services.

mod include;
mod layouts;
mod like_git;
mod submodules;
mod teardown;

use crate::rig::Rig;

/// The queue runs the program `check`.
const LANDING: &str =
    "gates = { land = 'squash', required = ['done', 'tests'], checks.tests = ['check'] }\n";

impl Rig {
    /// Runs `script` in the Primary, and pushes what it changed.
    fn publish(&self, script: &str) {
        self.script(
            &self.repo,
            &format!("{script}\ngit add -A; git commit -q --allow-empty -m Prepare; git push -q"),
        );
    }

    /// Commits all that `script` changes in the workspace, and reports it as done.
    fn finish_with(&self, branch: &str, script: &str) {
        let worktree = self.worktree(branch);
        self.script(&worktree, &format!("{script}\ngit add -A; git commit -qm Work"));
        self.hiveform_in(&worktree, &["done"]).exits(0);
    }

    fn has_landed(&self, file: &str) -> bool {
        !self.git(&self.repo, &["ls-tree", "origin/main", file]).is_empty()
    }

    /// Moves the workspace to the trash.
    fn delete(&self, rules: &str, branch: &str) {
        self.manifest(&format!("{rules}\nworkspaces.{branch}.state = 'absent'"));
        self.apply_destructive().exits(0);
        assert!(!self.worktree(branch).exists());
    }
}

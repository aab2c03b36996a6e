//! The programs that a test sees. Whatever else the user has installed, such as `claude` or `gh`,
//! is out of sight until a test names it.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use super::{Rig, skip};

/// What every test sees, where it is installed: git, tmux, faketime and a shell's utilities.
const COMMON: &str = "\
    git git-lfs tmux faketime sh bash awk base64 basename cat chmod cksum cmp comm cp cut date \
    dd df diff dirname du echo env expr false find flock fold grep gzip head id kill less ln ls \
    mkdir mkfifo mktemp mount mv nice nohup od pager paste printenv printf ps pwd readlink \
    realpath rm rmdir sed seq setpriv setsid sleep sort stat stty tail tar tee test timeout \
    touch tr true tty uname uniq unshare wc xargs yes";

/// A folder of links to the [`COMMON`] programs, which all tests share.
static COMMON_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let programs = Vec::from_iter(COMMON.split(' ').filter_map(installed));
    let mut hasher = DefaultHasher::new();
    programs.hash(&mut hasher);
    let parent = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let folder = parent.join(format!("programs-{:x}", hasher.finish()));
    for program in programs {
        link(&program, &folder);
    }
    folder
});

/// Where the user's own PATH has a program.
pub fn installed(name: &str) -> Option<PathBuf> {
    let can_run = |file: &PathBuf| {
        file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let path = env::var_os("PATH").unwrap();
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(name)).find(can_run)
}

fn link(program: &Path, folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    let link = folder.join(program.file_name().unwrap());
    // Another run of the tests may have made it.
    let _ = symlink(program, &link);
    assert!(link.exists(), "cannot make {}", link.display());
}

impl Rig {
    /// Lets this test see one of the user's programs. Without it, the test is skipped.
    #[must_use]
    pub fn uses(&self, name: &str) -> bool {
        let Some(program) = installed(name) else {
            skip(&format!("`{name}` is not installed"));
            return false;
        };
        link(&program, &self.root.join("installed"));
        true
    }

    /// The test's own scripts, the binary under test, the `schedulers`, and then the user's programs
    /// that it may see.
    pub(super) fn path(&self, schedulers: &Path) -> OsString {
        let own = Path::new(env!("CARGO_BIN_EXE_hiveform")).with_file_name("");
        let scripts = self.root.join("bin");
        let named = self.root.join("installed");
        env::join_paths([&scripts, &own, schedulers, &named, &COMMON_FOLDER]).unwrap()
    }

    /// Like [`Self::path`], with the real schedulers and what a private machine takes to run them.
    pub(super) fn path_to_real_schedulers(&self) -> OsString {
        let folder = self.root.join("schedulers");
        let names = ["systemctl", "systemd-analyze", "crontab", "cron", "findmnt", "nsenter"];
        for program in names.into_iter().filter_map(installed) {
            link(&program, &folder);
        }
        self.path(&folder)
    }
}

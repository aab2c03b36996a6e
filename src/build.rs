//! The build script. It links a release with glibc statically, wherever a trial shows that to work.
//!
//! A hook runs at each step of an agent, and loading three shared libraries takes a third of its
//! time. `-C target-feature=+crt-static` would do the same, but a package cannot ask for it. The
//! binary stays position-independent, so its addresses are still random.
#![allow(clippy::disallowed_types, reason = "`sys::process` is not built yet")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// rustc asks the linker for these by name, and it takes a script in place of each.
const SHARED: [&str; 7] = ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"];

/// Rust's library refers to the first symbol weakly, and without it would fork to start git. Before
/// 2.34, whose static threads are unsound, glibc has them outside these archives and the trial fails.
const SCRIPT: &str = "EXTERN(posix_spawn_file_actions_addchdir_np)
GROUP(-l:libc.a -l:libm.a -l:libgcc_eh.a -l:libgcc.a)";

const TRIAL: &str = "fn main() {
    let root = std::thread::spawn(|| std::hint::black_box(9f64).powf(std::hint::black_box(0.5)));
    assert_eq!(root.join().unwrap(), 3.0);
}";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src/build.rs");
    println!("cargo::rerun-if-env-changed=HIVEFORM_LINK");
    let is_wanted = variable("PROFILE") == "release" && variable("HIVEFORM_LINK") != "dynamic";
    let is_native_glibc =
        variable("TARGET") == variable("HOST") && variable("TARGET").contains("-linux-gnu");
    if !is_wanted || !is_native_glibc {
        return Ok(());
    }
    let folder = PathBuf::from(variable("OUT_DIR"));
    for name in SHARED {
        fs::write(folder.join(format!("lib{name}.so")), SCRIPT)?;
    }
    let arguments = ["-static-pie".into(), format!("-L{}", folder.display())];
    if trial_runs(&folder, &arguments)? {
        arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    }
    Ok(())
}

/// With the compiler, linker and flags that hiveform itself will get.
fn trial_runs(folder: &Path, arguments: &[String]) -> io::Result<bool> {
    let (source, program) = (folder.join("trial.rs"), folder.join("trial"));
    fs::write(&source, TRIAL)?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(source).arg("-o").arg(&program);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
    Ok(succeeds(&mut rustc) && succeeds(&mut Command::new(program)))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

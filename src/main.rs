//! The `hiveform` command.

fn main() -> std::process::ExitCode {
    hiveform::run()
}

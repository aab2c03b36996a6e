//! `schema` and `completions`.

use anyhow::Result;
use clap::{Args, CommandFactory, ValueEnum};
use clap_complete::Shell;
use reconcilers::manifest::Manifest;
use schemars::generate::SchemaSettings;

use super::{Cli, Exit};
use crate::drift::Report;
use crate::plan_file::PlanFile;
use crate::render;

#[derive(Args)]
pub struct SchemaArguments {
    /// The format to describe
    name: SchemaName,
}

#[derive(Clone, Copy, ValueEnum)]
enum SchemaName {
    Manifest,
    Plan,
    Drift,
}

pub fn schema(arguments: &SchemaArguments) -> Result<Exit> {
    // The newest draft that TOML editors read.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match arguments.name {
        SchemaName::Manifest => generator.into_root_schema_for::<Manifest>(),
        SchemaName::Plan => generator.into_root_schema_for::<PlanFile>(),
        SchemaName::Drift => generator.into_root_schema_for::<Report>(),
    };
    render::print_data(&(serde_json::to_string_pretty(&schema)? + "\n"));
    Ok(Exit::Done)
}

#[derive(Args)]
pub struct CompletionsArguments {
    /// The shell to write it for
    shell: Shell,
}

pub fn completions(arguments: &CompletionsArguments) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "hiveform", &mut script);
    render::print_data(&String::from_utf8(script)?);
    Ok(Exit::Done)
}

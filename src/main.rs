mod error;
mod git;
mod project;
mod sys;

fn main() {}

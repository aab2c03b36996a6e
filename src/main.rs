mod error;
mod git;
mod project;
mod sys;
mod trash;

fn main() {}

mod error;
mod git;
mod project;
mod store;
mod sys;
mod trash;

fn main() {}

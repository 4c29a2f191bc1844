//! `--shape`, `--dim` and `--feed-back`

use anyhow::{Context, Result};
use thunkrt::{CompileOptions, Signature};

use crate::bind::Inputs;

#[derive(clap::Args)]
pub struct PortOptions {
    /// Give the shape of an argument that has open dimensions, as in audio=1,512. --inputs gives shapes too; may be repeated
    #[arg(long, value_name = "NAME=A,B", value_parser = parse_shape)]
    shape: Vec<(String, Vec<usize>)>,

    /// Give the length of an open dimension, as in batch=1; may be repeated
    #[arg(long, value_name = "NAME=N", value_parser = parse_dimension)]
    dim: Vec<(String, usize)>,

    /// Make a result the next value of an argument, each by name or number, or one tree of them that of another. A saved executable remembers it; may be repeated
    #[arg(long, value_name = "OUTPUT=INPUT", value_parser = parse_feed)]
    feed_back: Vec<(String, String)>,
}

impl PortOptions {
    pub fn is_empty(&self) -> bool {
        self.shape.is_empty() && self.dim.is_empty() && self.feed_back.is_empty()
    }

    /// The numbers of each result and the argument that it feeds.
    pub fn feeds(&self, signature: &Signature) -> Result<Vec<(usize, usize)>> {
        let mut feeds = Vec::new();
        for (output, input) in &self.feed_back {
            let pairs = signature.feeds(output.as_str(), input.as_str());
            feeds.extend(pairs.with_context(|| format!("--feed-back {output}={input}"))?);
        }
        Ok(feeds)
    }

    /// An open argument that has a value takes the shape of it.
    pub fn options(&self, signature: &Signature, feeds: &[(usize, usize)], inputs: &Inputs) -> Result<CompileOptions> {
        let mut options = CompileOptions::new();
        for (key, dims) in &self.shape {
            options =
                options.shape(signature.input_index(key.as_str()).with_context(|| format!("--shape {key}"))?, dims);
        }
        for (number, (port, input)) in signature.inputs().iter().zip(inputs).enumerate() {
            if let Some(tensor) = input.as_ref().filter(|_| port.is_open()) {
                options = options.shape(number, tensor.shape().dims());
            }
        }
        for (name, len) in &self.dim {
            options = options.dimension(name, *len);
        }
        Ok(feeds.iter().fold(options, |options, &(output, input)| options.feed_back(output, input)))
    }
}

fn parse_length(text: &str) -> Result<usize, String> {
    text.trim().parse().map_err(|_| format!("`{text}` is not a whole number"))
}

/// The lengths are parted by commas or by `x`, and may stand in brackets. A scalar has none.
fn parse_shape(text: &str) -> Result<(String, Vec<usize>), String> {
    let (key, dims) = text.rsplit_once('=').ok_or("expected an argument and its shape, as in audio=1,512")?;
    let dims = dims.trim_matches(['[', ']', '(', ')', ' ']).split_terminator([',', 'x']);
    Ok((key.to_owned(), dims.map(parse_length).collect::<Result<_, _>>()?))
}

fn parse_dimension(text: &str) -> Result<(String, usize), String> {
    let (name, len) = text.rsplit_once('=').ok_or("expected a dimension and its length, as in batch=1")?;
    Ok((name.to_owned(), parse_length(len)?))
}

fn parse_feed(text: &str) -> Result<(String, String), String> {
    let (output, input) = text.split_once('=').ok_or("expected a result and an argument, as in next_state=state")?;
    Ok((output.to_owned(), input.to_owned()))
}

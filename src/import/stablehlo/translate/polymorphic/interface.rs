//! What the main function declares, with the names that the export gave its dimensions.

use crate::import::stablehlo::translate::platform::takes_platform;
use crate::import::stablehlo::translate::report::Report;
use crate::import::stablehlo::translate::signature;
use crate::import::xla_common::syntax::{Attribute, Operation, SyntaxTree, Type};
use crate::import::{DeclaredPort, Interface};
use crate::tensor::Dimension;

/// `None` unless an argument has an open dimension, and the others and the results are plain tensors or tokens.
pub(in crate::import::stablehlo::translate) fn of<'p>(
    program: &'p SyntaxTree<'p>,
    contents: &'p [Operation<'p>],
    name: &str,
    main: &'p Operation<'p>,
) -> Option<Interface> {
    let body = main.regions.first()?;
    let arguments = body.parameters.iter().skip(takes_platform(main).into()).map(|&(value, _)| program.type_of(value));
    let mut inputs = declared(arguments)?;
    if !inputs.iter().any(DeclaredPort::is_open) {
        return None;
    }
    let mut outputs = declared(signature::returned_types(program, main).into_iter())?;
    // The translation reports what is wrong with the ports.
    let (parameters, result_names) = signature::ports(program, contents, main, &mut Report::new(program));
    inputs.iter_mut().zip(parameters).for_each(|(input, parameter)| input.name = parameter.name);
    outputs.iter_mut().zip(result_names).for_each(|(output, name)| output.name = name);
    if let Some(specifications) = body.operations.iter().find_map(specifications) {
        name_dimensions(&mut inputs, &specifications);
    }
    Some(Interface { name: name.to_owned(), inputs, outputs })
}

fn declared<'t>(types: impl Iterator<Item = &'t Type>) -> Option<Vec<DeclaredPort>> {
    let port = |type_: &Type| {
        let (element, dims) = match type_ {
            Type::Tensor(shape) => (shape.element_type(), shape.dims().iter().copied().map(Dimension::Fixed).collect()),
            Type::Open(element, dims) => (*element, dims.to_vec()),
            _ => return None,
        };
        Some(DeclaredPort { name: None, element, dims: Some(dims) })
    };
    types.filter(|&type_| *type_ != Type::Token).map(port).collect()
}

/// The dimensions of each argument that has a symbolic one, as they were written. The module has them only in the
/// messages of its assertions, as in `specifications: args[0].shape = (2*b, 3),args[1].shape = (b,). Obtained`.
fn specifications<'p>(operation: &'p Operation<'p>) -> Option<Vec<Vec<&'p str>>> {
    let (_, message) = operation.attributes.iter().find(|(name, _)| *name == "error_message")?;
    let (_, listed) = Attribute::text(message)?.split_once("polymorphic shapes specifications: ")?;
    let listed = listed.split(". Obtained dimension variables").next()?;
    listed.split(".shape = (").skip(1).map(items).collect()
}

/// The items of a Python tuple whose opening bracket has been read. An item may be a call, such as `mod(b, 2)`.
fn items(text: &str) -> Option<Vec<&str>> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (position, letter) in text.char_indices() {
        match (letter, depth) {
            (',' | ')', 0) => {
                items.extend(Some(text[start..position].trim()).filter(|item| !item.is_empty()));
                if letter == ')' {
                    return Some(items);
                }
                start = position + 1;
            }
            ('(', _) => depth += 1,
            (')', _) => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Specifications that do not fit the arguments are not used, and the dimensions then have no names.
fn name_dimensions(inputs: &mut [DeclaredPort], specifications: &[Vec<&str>]) {
    let open: Vec<_> =
        inputs.iter_mut().filter(|input| input.is_open()).filter_map(|input| input.dims.as_mut()).collect();
    // An array of random keys has one more dimension in the module than in Python.
    let fits = |(dims, texts): (&&mut Vec<Dimension>, &Vec<&str>)| {
        texts.len() <= dims.len()
            && dims.iter().zip(texts).all(|(dimension, text)| dimension.fixed() == text.parse().ok())
    };
    if open.len() != specifications.len() || !open.iter().zip(specifications).all(fits) {
        return;
    }
    for (dims, texts) in open.into_iter().zip(specifications) {
        for (dimension, &text) in dims.iter_mut().zip(texts).filter(|(dimension, _)| dimension.fixed().is_none()) {
            *dimension = Dimension::Named(text.to_owned());
        }
    }
}

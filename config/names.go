package config

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/clusterctl/clusterctl/config/internal/eval"
)

// checkNames finds the unknown variables, locals and functions that evaluation would not reach
// with today's values: in a branch not taken, under an empty for_each, or within try.
func (l *loader) checkNames() {
	for _, name := range slices.Sorted(maps.Keys(l.locals)) {
		l.checkExpression(l.locals[name].attribute.Expr, nil)
	}
	for _, name := range slices.Sorted(maps.Keys(l.variables)) {
		for _, validation := range l.variables[name].block.Body.Blocks {
			l.checkBody(validation.Body, nil)
		}
	}
	for _, declared := range l.declarations {
		if declared.forEach() != nil {
			l.checkBody(declared.block.Body, []string{"each"})
		} else {
			l.checkBody(declared.block.Body, nil)
		}
	}
}

func (l *loader) checkBody(content *hclsyntax.Body, bound []string) {
	for _, attribute := range inOrder(content) {
		if attribute.Name != "iterator" && !isLiteral(attribute.Expr) {
			l.checkExpression(attribute.Expr, bound)
		}
	}
	for _, block := range content.Blocks {
		switch {
		case block.Type != "dynamic":
			l.checkBody(block.Body, bound)
		case len(block.Labels) == 1 && iteratorName(block) != "":
			l.checkBody(block.Body, append(slices.Clip(bound), iteratorName(block)))
		}
	}
}

func (l *loader) checkExpression(expression hclsyntax.Expression, bound []string) {
	for _, traversal := range expression.Variables() {
		reference := eval.Reference{Root: traversal.RootName(), Range: traversal.SourceRange()}
		_, reference.Steps, _ = l.evaluator.Steps(&hclsyntax.ScopeTraversalExpr{Traversal: traversal}, nil)
		// Evaluation judges node, and a root whose name is computed, as in queue[each.key].
		if reference.Root == "node" || slices.Contains(bound, reference.Root) {
			continue
		}
		if failure := l.checkReference(reference); len(reference.Steps) > 0 || !l.isRoot(reference.Root) {
			l.succeeded(failure)
		}
	}
	l.diagnostics.add("", hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall {
			if failure := l.evaluator.CheckFunction(call); failure != nil {
				return failure.Mistakes
			}
		}
		return nil
	})...)
}

// isLiteral reports whether an expression is plain data, as most are. Such a one needs no walk for names.
func isLiteral(expression hclsyntax.Expression) bool {
	switch node := expression.(type) {
	case *hclsyntax.LiteralValueExpr:
		return true
	case *hclsyntax.TemplateExpr:
		return node.IsStringLiteral()
	case *hclsyntax.ObjectConsKeyExpr:
		return !node.ForceNonLiteral && hcl.ExprAsKeyword(node.Wrapped) != "" || isLiteral(node.Wrapped)
	case *hclsyntax.TupleConsExpr:
		return !slices.ContainsFunc(node.Exprs, func(element hclsyntax.Expression) bool { return !isLiteral(element) })
	case *hclsyntax.ObjectConsExpr:
		return !slices.ContainsFunc(node.Items, func(item hclsyntax.ObjectConsItem) bool {
			return !isLiteral(item.KeyExpr) || !isLiteral(item.ValueExpr)
		})
	}
	return false
}

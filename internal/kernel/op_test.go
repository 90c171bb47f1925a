package kernel

import "testing"

func TestDescriptorsAreComplete(t *testing.T) {
	names := map[string]bool{}
	for _, op := range Ops() {
		d := descriptors[op]
		if d.name == "" || names[d.name] || d.class == 0 || d.arity < 1 || d.arity > 3 {
			t.Errorf("op %d has name %q, class %d and arity %d", op, d.name, d.class, d.arity)
		}
		names[d.name] = true
		isUnary, isNary := op.IsElementwise() && d.arity == 1, op.IsElementwise() && d.arity > 1
		if (d.unary != nil) != isUnary || (d.nary != nil) != isNary {
			t.Errorf("the scalar form of %v does not match its class and arity", op)
		}
		if d.nary != nil && d.commutative != (Eval(op, 2, 3, 5) == Eval(op, 3, 2, 5)) {
			t.Errorf("%v has commutative = %v, which its scalar form contradicts", op, d.commutative)
		}
	}
}

// Functions of one real.

#include <numbers>

#include "common/text.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

using enum Function;

Term F(Function function, const Term& x) { return Apply(function, {x}); }

Term Softplus(const Term& x) { return Max(x, 0) + F(kLog1p, F(kExp, -F(kAbs, x))); }
Term Ramp(const Term& x, float slope, float offset) {
  return Min(Max(Apply(kMultiplyAdd, {x, Like(x, slope), Like(x, offset)}), 0), 1);
}

// sqrt(1 - x^2), with no cancellation near 1.
Term Cathetus(const Term& x) { return F(kSqrt, (1 - x) * (1 + x)); }

Term Odd(const Term& x, const Term& of_size) { return Select(x < 0, -of_size, of_size); }

// Where x is large, its square might overflow and the 1 beside it is lost anyway.
Term Arsinh(const Term& size) {
  return Select(size < 10000, F(kLog1p, size + size * size / (1 + F(kSqrt, 1 + size * size))),
                F(kLog, size) + Like(size, std::numbers::ln2));
}

Term Arcosh(const Term& x) {
  return Select(x < 10000, F(kLog1p, (x - 1) + F(kSqrt, x - 1) * F(kSqrt, x + 1)),
                F(kLog, x) + Like(x, std::numbers::ln2));
}

// Half of e^x fits in a float for a little longer than e^x does.
Term HalfExp(const Term& x) {
  const Term root = F(kExp, x * Like(x, 0.5));
  return root * Like(x, 0.5) * root;
}

Term Cosh(const Term& x) {
  const Term size = F(kAbs, x);
  const Term power = F(kExp, size);
  return Select(size < 80, (power + 1 / power) * Like(x, 0.5), HalfExp(size));
}

Term Sinh(const Term& x) {
  const Term size = F(kAbs, x);
  const Term excess = F(kExpm1, size);
  return Odd(x, Select(size < 80, (excess + excess / (excess + 1)) * Like(x, 0.5), HalfExp(size)));
}

Term TanhGelu(const Term& x) {
  const double root = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * F(kSigmoid, x * (Like(x, 2 * root) + Like(x, 2 * root * 0.044715) * x * x));
}

auto Plain(Term (*function)(const Term&)) {
  return [=](Op& op) { return EachElement(op, function); };
}

auto Plain(Function function) {
  return [=](Op& op) { return EachElement(op, [&](const Term& x) { return F(function, x); }); };
}

auto WithAlpha(float usual, Term (*function)(const Term& x, const Term& alpha)) {
  return [=](Op& op) {
    return EachElement(
        op, [&](const Term& x) { return function(x, Like(x, op.Real("alpha", usual))); });
  };
}

Term Gelu(Op& op, const Term& x) {
  return op.Choice("approximate", {"none", "tanh"}) == "tanh" ? TanhGelu(x) : F(kGelu, x);
}

Term Swish(Op& op, const Term& x) { return x * F(kSigmoid, Like(x, op.Real("alpha", 1)) * x); }

auto WithAttributes(Term (*function)(Op&, const Term&)) {
  return [=](Op& op) { return EachElement(op, [&](const Term& x) { return function(op, x); }); };
}

auto Gated(Term (*gate)(Op&, const Term&)) {
  return [=](Op& op) -> Arrays {
    ExpectSameShape(op, op[0].shape, op[1].shape, "its inputs differ in shape");
    return {op.Make(op[0].element, op[0].shape,
                    [&](const Terms& at) { return gate(op, op[0](at)) * op[1](at); })};
  };
}

Arrays HardSigmoid(Op& op) {
  return EachElement(
      op, [&](const Term& x) { return Ramp(x, op.Real("alpha", 0.2F), op.Real("beta", 0.5F)); });
}

Arrays Selu(Op& op) {
  return EachElement(op, [&](const Term& x) {
    const Term alpha = Like(x, op.Real("alpha", 1.67326319F));
    return Like(x, op.Real("gamma", 1.05070102F)) * Select(x < 0, alpha * F(kExpm1, x), x);
  });
}

Arrays Shrink(Op& op) {
  return EachElement(op, [&](const Term& x) {
    const Term real = IsReal(x.element()) ? x : Cast(x, Element::kF64);
    const Term bias = Like(real, op.Real("bias", 0));
    const Term limit = Like(real, op.Real("lambd", 0.5F));
    return Select(real < -limit, real + bias, Select(limit < real, real - bias, 0));
  });
}

Arrays PRelu(Op& op) {
  const Array& x = op[0];
  const Array slope = op.opset() < 7 && x.rank() > 1 ? op[1].Along(1, x.rank()) : op[1];
  ExpectBroadcastsTo(op, slope, x.shape);
  return {op.Make(x.element, x.shape,
                  [&](const Terms& at) { return Select(x(at) < 0, x(at) * slope(at), x(at)); })};
}

Arrays Clip(Op& op) {
  const auto bound = [&](const Term& x, const char* name, size_t input, Function function) {
    const std::optional<float> attribute = op.Find<float>(name);
    if (op.Has(input)) return Apply(function, {x, op[input].As({})({})});
    return attribute ? Apply(function, {x, Like(x, *attribute)}) : x;
  };
  return EachElement(
      op, [&](const Term& x) { return bound(bound(x, "min", 1, kMax), "max", 2, kMin); });
}

}  // namespace

Activation ActivationNamed(Op& op, const std::string& name, const FindParameter& parameter) {
  if (name == "Affine" || name == "ScaledTanh") {
    const float alpha = parameter("alpha").value_or(name == "Affine" ? 1 : 0);
    const float beta = parameter("beta").value_or(0);
    return [=, &op](const Array& x) {
      return op.Make(x.shape, [&](const Terms& at) {
        const Term a = Like(x(at), alpha);
        const Term b = Like(x(at), beta);
        return name == "Affine" ? a * x(at) + b : a * F(kTanh, b * x(at));
      });
    };
  }
  static const std::map<std::string, std::vector<std::string>> kAttributes = {
      {"Clip", {"min", "max"}},
      {"Elu", {"alpha"}},
      {"HardSigmoid", {"alpha", "beta"}},
      {"HardSwish", {}},
      {"LeakyRelu", {"alpha"}},
      {"Relu", {}},
      {"Selu", {"alpha", "gamma"}},
      {"Sigmoid", {}},
      {"Softplus", {}},
      {"Softsign", {}},
      {"Tanh", {}},
      {"ThresholdedRelu", {"alpha"}}};
  const auto known = std::ranges::find(kAttributes, Lowercase(name),
                                       [](const auto& row) { return Lowercase(row.first); });
  Expect(known != kAttributes.end(), Cause::kUnsupported, "its activation '{}' is not supported",
         name);
  Attributes attributes;
  for (const std::string& attribute : known->second) {
    if (const std::optional<float> value = parameter(attribute)) attributes[attribute] = *value;
  }
  return [&op, type = known->first, attributes](const Array& x) {
    return op.Call(type, {x}, attributes);
  };
}

OperatorTable ActivationOperators() {
  using X = const Term&;
  return {
      {"Acos", Discontinuous(Plain([](X x) { return 2 * F(kAtan, F(kSqrt, (1 - x) / (1 + x))); }))},
      {"Acosh", Discontinuous(Plain(Arcosh))},
      {"Asin", Discontinuous(Plain([](X x) { return F(kAtan, x / Cathetus(x)); }))},
      {"Asinh", Plain([](X x) { return Odd(x, Arsinh(F(kAbs, x))); })},
      {"Atan", Plain(kAtan)},
      {"Atanh",
       Discontinuous(Plain([](X x) { return (F(kLog1p, x) - F(kLog1p, -x)) * Like(x, 0.5); }))},
      {"Ceil", Discontinuous(Plain([](X x) { return -F(kFloor, -x); }))},
      {"Celu", WithAlpha(1, [](X x, X a) { return Select(x < 0, a * F(kExpm1, x / a), x); })},
      {"Clip", Clip},
      {"Cos", Discontinuous(Plain(kCos))},
      {"Cosh", Plain(Cosh)},
      {"Elu", WithAlpha(1, [](X x, X a) { return Select(x < 0, a * F(kExpm1, x), x); })},
      {"Erf", Plain(kErf)},
      {"Exp", Plain(kExp)},
      {"Expm1", Plain(kExpm1)},
      {"Floor", Discontinuous(Plain(kFloor))},
      {"GeGLU", Gated(Gelu)},
      {"Gelu", WithAttributes(Gelu)},
      {"HardSigmoid", HardSigmoid},
      {"HardSwish", Plain([](X x) { return x * Ramp(x, 1.F / 6, 0.5); })},
      {"LeakyRelu", WithAlpha(0.01F, [](X x, X a) { return Select(x < 0, a * x, x); })},
      {"Log", Discontinuous(Plain(kLog))},
      {"Log1p", Discontinuous(Plain(kLog1p))},
      {"Mish", Plain([](X x) { return x * F(kTanh, Softplus(x)); })},
      {"PRelu", PRelu},
      {"Reciprocal", Discontinuous(Plain([](X x) { return 1 / x; }))},
      {"Relu", Plain([](X x) { return Max(x, 0); })},
      {"Round", Discontinuous(Plain(kRound))},
      {"Selu", Selu},
      {"Shrink", Discontinuous(Shrink)},
      {"Sigmoid", Plain(kSigmoid)},
      {"Sin", Discontinuous(Plain(kSin))},
      {"Sinh", Plain(Sinh)},
      {"Softplus", Plain(Softplus)},
      {"Softsign", Plain([](X x) { return x / (1 + F(kAbs, x)); })},
      {"Sqrt", Discontinuous(Plain(kSqrt))},
      {"SwiGLU", Gated(Swish)},
      {"Swish", WithAttributes(Swish)},
      {"Tan", Discontinuous(Plain([](X x) { return F(kSin, x) / F(kCos, x); }))},
      {"Tanh", Plain(kTanh)},
      {"ThresholdedRelu",
       Discontinuous(WithAlpha(1, [](X x, X a) { return Select(a < x, x, 0); }))},
  };
}

}  // namespace tiletune::model

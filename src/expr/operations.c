// The operations of the expression language. A new function needs only a row in the table.
#include "expr/graph.h"

#include <math.h>

static double add(double a, double b) {
    return a + b;
}

static double multiply(double a, double b) {
    return a * b;
}

static double reciprocal(double a) {
    return 1 / a;
}

static double sign(double a) {
    return isnan(a) ? a : (a > 0) - (a < 0);
}

// Unlike log(cosh(a)), this does not overflow.
static double log_cosh(double a) {
    return fabs(a) + log1p(exp(-2 * fabs(a))) - M_LN2;
}

static double square(double a) {
    return a * a;
}

static double secant(double a) {
    return 1 / cos(a);
}

static double cosecant(double a) {
    return 1 / sin(a);
}

static double cotangent(double a) {
    return 1 / tan(a);
}

static double hyperbolic_secant(double a) {
    return 1 / cosh(a);
}

static double hyperbolic_cosecant(double a) {
    return 1 / sinh(a);
}

static double hyperbolic_cotangent(double a) {
    return 1 / tanh(a);
}

// Unlike fmin and fmax, these propagate NaN.
static double minimum(double a, double b) {
    return a < b || isnan(a) ? a : b;
}

static double maximum(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

const Operation operations[] = {
    [OP_CONSTANT] = {.name = ""},
    [OP_INPUT] = {.name = ""},
    [OP_ADD] = {.name = "", .binary = add, .derivatives = "1; 1"},
    [OP_MULTIPLY] = {.name = "", .binary = multiply, .derivatives = "b; a"},
    [OP_MULTIPLY_ADD] = {.name = ""},
    [OP_RECIPROCAL] = {.name = "", .unary = reciprocal, .derivatives = "-y^2"},
    [OP_POWER] = {.name = "pow", .binary = pow, .derivatives = "b*a^(b - 1); y*log(a)"},
    [OP_SQRT] = {.name = "sqrt", .unary = sqrt, .derivatives = "0.5/y"},
    [OP_EXP] = {.name = "exp", .unary = exp, .derivatives = "y"},
    [OP_LOG] = {.name = "log", .unary = log, .derivatives = "1/a"},
    [OP_SIN] = {.name = "sin", .unary = sin, .derivatives = "cos(a)"},
    [OP_COS] = {.name = "cos", .unary = cos, .derivatives = "-sin(a)"},
    [OP_SINH] = {.name = "sinh", .unary = sinh, .derivatives = "cosh(a)"},
    [OP_COSH] = {.name = "cosh", .unary = cosh, .derivatives = "sinh(a)"},
    [OP_TANH] = {.name = "tanh", .unary = tanh, .derivatives = "1 - y^2"},
    [OP_ABS] = {.name = "abs", .unary = fabs, .derivatives = "sign(a)"},
    {.name = "tan", .unary = tan, .derivatives = "1 + y^2"},
    {.name = "ln", .unary = log, .derivatives = "1/a"},
    {.name = "log10", .unary = log10, .derivatives = "1/(a*log(10))"},
    {.name = "log1p", .unary = log1p, .derivatives = "1/(1 + a)"},
    {.name = "logcosh", .unary = log_cosh, .derivatives = "tanh(a)"},
    {.name = "expm1", .unary = expm1, .derivatives = "exp(a)"},
    {.name = "asin", .unary = asin, .derivatives = "1/sqrt(1 - a^2)"},
    {.name = "acos", .unary = acos, .derivatives = "-1/sqrt(1 - a^2)"},
    {.name = "atan", .unary = atan, .derivatives = "1/(1 + a^2)"},
    {.name = "asinh", .unary = asinh, .derivatives = "1/sqrt(a^2 + 1)"},
    {.name = "acosh", .unary = acosh, .derivatives = "1/sqrt(a^2 - 1)"},
    {.name = "atanh", .unary = atanh, .derivatives = "1/(1 - a^2)"},
    {.name = "erf", .unary = erf, .derivatives = "2/sqrt(pi)*exp(-a^2)"},
    {.name = "erfc", .unary = erfc, .derivatives = "-2/sqrt(pi)*exp(-a^2)"},
    {.name = "log2", .unary = log2, .derivatives = "1/(a*log(2))"},
    {.name = "cbrt", .unary = cbrt, .derivatives = "1/(3*y^2)"},
    {.name = "square", .unary = square, .derivatives = "2*a"},
    {.name = "sec", .unary = secant, .derivatives = "y*tan(a)"},
    {.name = "csc", .unary = cosecant, .derivatives = "-y*cot(a)"},
    {.name = "cot", .unary = cotangent, .derivatives = "-1 - y^2"},
    {.name = "sech", .unary = hyperbolic_secant, .derivatives = "-y*tanh(a)"},
    {.name = "csch", .unary = hyperbolic_cosecant, .derivatives = "-y*coth(a)"},
    {.name = "coth", .unary = hyperbolic_cotangent, .derivatives = "1 - y^2"},
    {.name = "sign", .unary = sign, .derivatives = "0"},
    {.name = "atan2", .binary = atan2, .derivatives = "b/(a^2 + b^2); -a/(a^2 + b^2)"},
    {.name = "hypot", .binary = hypot, .derivatives = "a/y; b/y"},
    {.name = "min", .binary = minimum, .derivatives = "(1 - sign(a - b))/2; (1 + sign(a - b))/2"},
    {.name = "max", .binary = maximum, .derivatives = "(1 + sign(a - b))/2; (1 - sign(a - b))/2"},
};

const NameTable operation_names = {operations, COUNT_OF(operations), sizeof *operations};

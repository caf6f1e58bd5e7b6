/* Gravity between a few bodies, a matrix product and an escape-time fractal: floats. */
#include <math.h>
#include <stdio.h>
enum { BODIES = 12, N = 96 };
static struct { double p[3], v[3], mass; } bodies[BODIES];
static float a[N][N], b[N][N], c[N][N];
void advance(double step) {
  for (int i = 0; i < BODIES; i++)
    for (int j = i + 1; j < BODIES; j++) {
      double d[3], square = 0.01;
      for (int k = 0; k < 3; k++) d[k] = bodies[i].p[k] - bodies[j].p[k], square += d[k] * d[k];
      double pull = step / (square * sqrt(square));
      for (int k = 0; k < 3; k++) {
        bodies[i].v[k] -= d[k] * bodies[j].mass * pull;
        bodies[j].v[k] += d[k] * bodies[i].mass * pull;
      }
    }
  for (int i = 0; i < BODIES; i++)
    for (int k = 0; k < 3; k++) bodies[i].p[k] += step * bodies[i].v[k];
}
void multiply(void) {
  for (int i = 0; i < N; i++)
    for (int k = 0; k < N; k++)
      for (int j = 0; j < N; j++) c[i][j] += a[i][k] * b[k][j];
}
int escape(double x0, double y0) {
  double x = 0, y = 0;
  int n = 0;
  for (; n < 200 && x * x + y * y < 4; n++) { double t = x * x - y * y + x0; y = 2 * x * y + y0; x = t; }
  return n;
}
int main(void) {
  long count = 0;
  for (int i = 0; i < BODIES; i++) bodies[i].p[i % 3] = i, bodies[i].v[(i + 1) % 3] = sin(i), bodies[i].mass = 1 + i % 4;
  for (int i = 0; i < N * N; i++) a[i / N][i % N] = i % 7 - 3, b[i % N][i / N] = i % 5 * 0.25f;
  for (int turn = 0; turn < TURNS; turn++) {
    for (int step = 0; step < 10000; step++) advance(0.001);
    for (int step = 0; step < 20; step++) multiply();
    for (int y = 0; y < 100; y++)
      for (int x = 0; x < 150; x++) count += escape(x / 50.0 - 2, y / 50.0 - 1);
  }
  printf("%.9f %g %ld\n", bodies[3].p[1], c[5][7], count);
}

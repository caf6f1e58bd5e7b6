/* A stack machine, a hash table of strings and a tree: switches, pointers and calls. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum { PUSH, LOAD, STORE, ADD, MULTIPLY, MODULO, LESS, JUMP_IF, SHOW, HALT };
static const char *name(int code) {
  switch (code) { case PUSH: return "push"; case LOAD: return "load"; case STORE: return "store"; case ADD: return "add"; }
  return "other";
}
long interpret(const int *code) {
  long stack[16], variables[2] = {0, 1}, *top = stack;
  for (const int *at = code;;)
    switch (*at++) {
    case PUSH: *top++ = *at++; break;
    case LOAD: *top++ = variables[*at++]; break;
    case STORE: variables[*at++] = *--top; break;
    case ADD: top--, top[-1] += *top; break;
    case MULTIPLY: top--, top[-1] *= *top; break;
    case MODULO: top--, top[-1] %= *top; break;
    case LESS: top--, top[-1] = top[-1] < *top; break;
    case JUMP_IF: at = *--top ? code + *at : at + 1; break;
    case SHOW: printf("%ld %s\n", variables[1], name(variables[1] % 5)); break;
    default: return variables[1];
    }
}
struct entry { struct entry *next; int count; char key[12]; } *buckets[1024];
int tally(unsigned number) {
  char key[12], *end = key;
  unsigned hash = 5381;
  do *end++ = 'a' + number % 26; while (number /= 26);
  *end = 0;
  for (char *at = key; *at; at++) hash = hash * 33 + *at;
  struct entry **link = &buckets[hash % 1024];
  while (*link && strcmp((*link)->key, key)) link = &(*link)->next;
  if (!*link) strcpy((*link = calloc(1, sizeof **link))->key, key);
  return ++(*link)->count;
}
struct node { struct node *left, *right; };
struct node *grow(int depth, struct node **pool) {
  struct node *made = (*pool)++;
  made->left = depth ? grow(depth - 1, pool) : 0;
  made->right = depth > 1 ? grow(depth - 2, pool) : 0;
  return made;
}
int weigh(struct node *tree) { return tree ? 1 + weigh(tree->left) + 2 * weigh(tree->right) : 0; }
int main(void) {
  int program[] = {LOAD, 1, PUSH, 48271, MULTIPLY, PUSH, 1000003, MODULO, STORE, 1, LOAD, 0, PUSH, 1, ADD, STORE, 0,
                   LOAD, 0, PUSH, 200000 * TURNS, LESS, JUMP_IF, 0, SHOW, HALT};
  long sum = interpret(program);
  for (int turn = 0; turn < TURNS; turn++) {
    for (unsigned i = 0; i < 100000; i++) sum += tally(i * 7919 % 3001);
    for (int depth = 10; depth < 25; depth++) {
      struct node nodes[depth < 20 ? 30000 : 200000], *pool = nodes;
      sum += weigh(grow(depth, &pool));
    }
  }
  printf("%ld\n", sum);
}

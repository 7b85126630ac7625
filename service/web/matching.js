export async function matchingView(show) {
  show();
}

/* Draws with SDL3's Vulkan renderer, resizes the window halfway, and prints a pixel of each frame. */
#include <SDL3/SDL.h>
#include <stdio.h>

int main(void) {
    SDL_Window *window = SDL_Init(SDL_INIT_VIDEO) ? SDL_CreateWindow("", 64, 64, SDL_WINDOW_RESIZABLE) : NULL;
    SDL_Renderer *renderer = window ? SDL_CreateRenderer(window, "vulkan") : NULL;
    if (!renderer) return puts(SDL_GetError()), 1;
    for (int frame = 0; frame < 8; frame++) {
        for (SDL_Event event; SDL_PollEvent(&event);) continue;
        if (frame == 4) SDL_SetWindowSize(window, 96, 80), SDL_SyncWindow(window);
        SDL_SetRenderDrawColor(renderer, 0, 0, 0, 255), SDL_RenderClear(renderer);
        SDL_SetRenderDrawColor(renderer, 30 * frame, 100, 50, 255);
        SDL_RenderFillRect(renderer, &(SDL_FRect){0, 0, 32, 32});
        SDL_Surface *pixel = SDL_RenderReadPixels(renderer, &(SDL_Rect){8, 8, 1, 1});
        if (!pixel) return puts(SDL_GetError()), 1;
        printf("%08x\n", *(Uint32 *)pixel->pixels);
        SDL_DestroySurface(pixel), SDL_RenderPresent(renderer), SDL_Delay(5);
    }
    SDL_DestroyRenderer(renderer), SDL_DestroyWindow(window), SDL_Quit();
}
